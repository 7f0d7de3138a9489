import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readManifest } from "../../../../src/scene/open.js";
import { explainJson, faultscene, scratch } from "../../../support/cli.js";
import { describeWith } from "../../../support/needs.js";
import { codeObjectFor, gpuCore, LLVM, RUNTIME_LINE, waveDump } from "../support.js";

/** A machine with just the files by which an install is recognised. The programs stand in for its runtime. */
function machine(file: string, variable: string, suffix = "") {
  const folder = scratch();
  mkdirSync(join(folder, "install", file, ".."), { recursive: true });
  writeFileSync(join(folder, "install", file), "6.4.0");
  const run = (script: string, flags: string[] = [], more = {}) =>
    faultscene(["run", "--out", "scenes", ...flags, "--", "sh", "-c", script], {
      cwd: folder,
      env: { ...process.env, [variable]: join(folder, "install", suffix), ...more },
    });
  const scene = () => join(folder, "scenes", readdirSync(join(folder, "scenes"))[0]!);
  return { folder, run, scene };
}
const withScale = () => machine("targets/gfx1100/lib/libredscale.so", "LD_LIBRARY_PATH", "targets/gfx1100/lib");
const withAgent = () => machine("lib/librocm-debug-agent.so.2", "ROCM_PATH");

describe("SCALE", () => {
  const SHOW = "env | grep -o '^[A-Z]*SCALE_[A-Z_]*=.' | sort | xargs";

  test.each([
    ["brief", ["EXCEPTIONS=2"]],
    ["norm", ["CRASH_REPORT_DETAILED=1", "EXCEPTIONS=2"]],
    ["detail", ["CRASH_DUMP=/", "CRASH_REPORT_DETAILED=1", "EXCEPTIONS=2"]],
  ])("level %s sets %j under both names, and a healthy run leaves nothing", (level, settings) => {
    const { folder, run } = withScale();
    const expected = ["REDSCALE_", "SCALE_"].flatMap((prefix) => settings.map((setting) => prefix + setting));
    expect(run(SHOW, ["--level", level])).toMatchObject({ status: 0, stdout: `${expected.join(" ")}\n` });
    expect(existsSync(join(folder, "scenes")) ? readdirSync(join(folder, "scenes")) : []).toEqual([]);
  });

  test("the user's own setting stands", () => {
    expect(withScale().run(SHOW, ["--level", "brief"], { SCALE_EXCEPTIONS: "0" }).stdout).toBe("SCALE_EXCEPTIONS=0\n");
  });

  test("the crash dump is in the scene, marked as code", () => {
    const { run, scene } = withScale();
    expect(
      run(`printf '\\0code' > "$REDSCALE_CRASH_DUMP"; echo '${RUNTIME_LINE}' >&2; exit 134`, ["--level", "detail"])
        .status,
    ).toBe(134);
    expect(readManifest(scene()).files).toContainEqual({ path: "amd/scale-crash-dump", role: "dump", share: "code" });
    const { findings, notes } = explainJson(scene());
    expect(findings).toMatchObject([{ category: "memory-fault", vendor: "amd" }]);
    expect(notes.join()).toContain("no tensor contents");
  });
});

describeWith(LLVM, "the debug agent", () => {
  const AGENT = `for option in $ROCM_DEBUG_AGENT_OPTIONS; do case $option in
    --output=*) cp waves "\${option#*=}";;
    --save-code-objects=*) cp object "\${option#*=}/1_memory___42_offset_0x5000_size_$(wc -c < object)"; cp object "\${option#*=}/unrelated";;
  esac; done; echo '${RUNTIME_LINE}' >&2; exit 134`;

  function crash(level: string, stored?: bigint) {
    const { folder, run, scene } = withAgent();
    copyFileSync(codeObjectFor("gfx90a"), join(folder, "object"));
    writeFileSync(join(folder, "waves"), waveDump(join(folder, "object"), { stored }));
    const done = run(AGENT, ["--level", level]);
    return { done, scene: scene(), findings: explainJson(scene()).findings };
  }

  test("its dump and the one code object that matters are gathered and explained", () => {
    const { done, scene, findings } = crash("norm");
    expect(done).toMatchObject({
      status: 134,
      stderr: expect.stringContaining("`scatter` wrote 4 bytes at 0x7f00aa000044"),
    });
    expect(readdirSync(join(scene, "amd"))).toEqual(["code-object-0.co", "waves.log"]);
    expect(findings).toMatchObject([{ stack: [{ line: 7 }] }]);
  });

  test("at level detail the instruction before the PC is the access, whatever the registers hold", () => {
    const { done, findings } = crash("detail", 0n);
    expect(done.stderr).toContain("run much slower");
    expect(findings).toMatchObject([{ stack: [{ line: 7 }], access: { kind: "write", bytes: 4 } }]);
    expect(findings[0]!.access!.address).toBeUndefined();
  });

  test("it is loaded unless another tool is", () => {
    const { run } = withAgent();
    expect(run('echo "$HSA_TOOLS_LIB $HSA_ENABLE_DEBUG"').stdout).toMatch(/librocm-debug-agent\.so\.2 1\n$/);
    expect(run('echo "$HSA_TOOLS_LIB"', [], { HSA_TOOLS_LIB: "libprofiler.so" }).stdout).toBe("libprofiler.so\n");
  });
});

describe("ROCm without the agent", () => {
  test("a core that the runtime announces is copied, and stays where it was", () => {
    const { folder, run, scene } = machine(".info/version", "ROCM_PATH");
    writeFileSync(join(folder, "gpucore.7"), gpuCore({ agentMask: 1n << 32n }));
    run(`echo '${RUNTIME_LINE}'; echo 'GPU core dump created: gpucore.7'; exit 134`);
    expect(readFileSync(join(scene(), "amd/gpucore.7"))).toEqual(readFileSync(join(folder, "gpucore.7")));
    const { findings, notes } = explainJson(scene());
    expect(findings).toMatchObject([{ category: "memory-fault", process: { deviceId: "c6:00.0" } }]);
    expect(notes.join()).toContain("rocm-debug-agent");
  });

  test("with launches serialised, the last one in HIP's trace is the kernel", () => {
    const { run, scene } = machine(".info/version", "ROCM_PATH");
    run(`echo ':3:rocvirtual.cpp :2949: 1 us: ShaderName : _Z5scalePfi'; echo '${RUNTIME_LINE}'; exit 134`, [], {
      AMD_SERIALIZE_KERNEL: "3",
    });
    expect(explainJson(scene()).findings).toMatchObject([{ basis: "launches", kernel: { name: "scale" } }]);
  });
});
