import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readManifest } from "../../../../src/scene/open.js";
import { explainJson } from "../../../support/cli.js";
import { gpuCore, RUNTIME_LINE } from "../support.js";
import { machine } from "./machine.js";

const withScale = () => machine("targets/gfx1100/lib/libredscale.so", "LD_LIBRARY_PATH", "targets/gfx1100/lib");

describe("SCALE", () => {
  const SHOW = "env | grep -o '^[A-Z]*SCALE_[A-Z_]*=.' | sort | xargs";

  test.each([
    ["brief", ["EXCEPTIONS=2"]],
    ["norm", ["CRASH_REPORT_DETAILED=1", "EXCEPTIONS=2"]],
    ["detail", ["CRASH_DUMP=/", "CRASH_REPORT_DETAILED=1", "EXCEPTIONS=1"]],
  ])("level %s sets %j under both names, and a healthy run leaves nothing", (level, settings) => {
    const { folder, run } = withScale();
    const expected = ["REDSCALE_", "SCALE_"].flatMap((prefix) => settings.map((setting) => prefix + setting));
    expect(run(SHOW, ["--level", level])).toMatchObject({ status: 0, stdout: `${expected.join(" ")}\n` });
    expect(existsSync(join(folder, "scenes")) ? readdirSync(join(folder, "scenes")) : []).toEqual([]);
  });

  test("with no level, a handled error does not throw, whatever is done at a fault", () => {
    expect(withScale().run("echo $SCALE_EXCEPTIONS", ["--on-fault", "abort"]).stdout).toBe("2\n");
  });

  test("the user's own setting stands", () => {
    expect(withScale().run(SHOW, ["--level", "brief"], { SCALE_EXCEPTIONS: "1" }).stdout).toBe("SCALE_EXCEPTIONS=1\n");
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
