/** Builds probe/prebuilt for the package: with zig for glibc 2.17 on both architectures, else for this machine alone. */
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { compile, NATIVE_PARTS, prebuiltPath } from "../src/platform/native.js";

const zig = process.env.ZIG ?? "zig";
const compilers: Record<string, [string, ...string[]]> = spawnSync(zig, ["version"]).error
  ? { [process.arch]: ["cc"] }
  : { x64: [zig, "cc", "-target", "x86_64-linux-gnu.2.17"], arm64: [zig, "cc", "-target", "aarch64-linux-gnu.2.17"] };

const current = new Set<string>();
for (const [arch, compiler] of Object.entries(compilers)) {
  for (const part of NATIVE_PARTS) {
    const path = prebuiltPath(part, arch);
    current.add(dirname(path));
    const { problem } = existsSync(path) ? { problem: undefined } : compile(part, path, compiler);
    // Not fatal: `explain` needs no probe, and `run` says what is missing.
    if (problem) console.error(`the ${part} part was not prebuilt for ${arch}: ${problem}`);
  }
}
const root = dirname(dirname(prebuiltPath("launcher")));
for (const name of existsSync(root) ? readdirSync(root) : []) {
  if (!current.has(join(root, name))) rmSync(join(root, name), { recursive: true });
}
