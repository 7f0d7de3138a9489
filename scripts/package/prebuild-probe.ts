/** Builds probe/prebuilt for the package: with zig for glibc 2.17 on both architectures, else for this machine alone. */
import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { compile, NATIVE_PARTS, prebuiltPath } from "../../src/host/native.js";

function compilers(): Record<string, [string, ...string[]]> {
  const zig = process.env.ZIG ?? "zig";
  if (spawnSync(zig, ["version"]).error) return process.platform === "linux" ? { [process.arch]: ["cc"] } : {};
  return {
    x64: [zig, "cc", "-target", "x86_64-linux-gnu.2.17"],
    arm64: [zig, "cc", "-target", "aarch64-linux-gnu.2.17"],
  };
}

rmSync("probe/prebuilt", { recursive: true, force: true });
for (const [arch, compiler] of Object.entries(compilers())) {
  for (const part of NATIVE_PARTS) {
    const { problem } = compile(part, prebuiltPath(part, arch), compiler);
    // Not fatal: `explain` needs no probe, and `run` says what is missing.
    if (problem) console.error(`the ${part} part was not prebuilt for ${arch}: ${problem}`);
  }
}
