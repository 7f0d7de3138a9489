import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { LaunchRecord } from "../../../src/frameworks/triton/record/file.js";
import { parseOrRefuse } from "../../../src/util/parse.js";
import { asConsole, faultMessages } from "../../support/ascend/plog-writer.js";
import { CACHE } from "../../support/cache.js";
import { explainJson, faultscene, fixture, ROOT, scratch } from "../../support/cli.js";
import { condaTool, describeWith } from "../../support/needs.js";
import { RUNTIME_LINE } from "../../vendors/amd/support.js";

const SLOW = { timeout: 240_000 };
const BACKEND = fixture("triton/stand_in_backend.py");
const [FAULTS, UNSEEN] = [join(ROOT, "test/faults/launches/record.py"), fixture("triton/record_unseen.py")];
const lineOf = (file: string, mark: string) =>
  readFileSync(file, "utf8")
    .split("\n")
    .findIndex((text) => text.endsWith(`# ${mark}`)) + 1;
const LINE = lineOf(FAULTS, "LAUNCH");
// A cached kernel keeps the path of its source.
const ENV = { ...process.env, TRITON_CACHE_DIR: join(CACHE, "triton", ROOT), PYTHONDONTWRITEBYTECODE: "1" };

describeWith({ python: condaTool("python", "python") }, "the record of a real Triton's launches", ({ python }) => {
  function run(flags: string[], words: string[], env = {}) {
    const out = scratch();
    const done = faultscene(["run", "--out", out, ...flags, "--", python, BACKEND, ...words], {
      env: { ...ENV, ...env },
    });
    const scene = join(out, readdirSync(out)[0] ?? "");
    return { ...done, scene, finding: explainJson(scene).findings[0] };
  }

  const PROVEN = {
    kernel: { name: "gather", language: "triton", grid: [4, 1, 1] },
    process: { stack: [{ function: "fault", line: LINE, source: expect.stringContaining("gather[(4,)]") }] },
    arguments: [
      { name: "table", buffer: { dtype: "float32", shape: [16, 8] } },
      { name: "rows", buffer: { dtype: "int64", shape: [4] } },
      { name: "out" },
      { name: "count", value: "16" },
      { name: "CHECK" },
      { name: "WIDTH", value: "8" },
    ],
  };

  it("gives the line of a failed assert, under --no-probe", SLOW, () => {
    expect(run(["--no-probe"], [FAULTS, "assert"]).finding).toMatchObject({ category: "device-assert", ...PROVEN });
  });

  it("gives the line of a launch that returned its own error", SLOW, () => {
    const { finding } = run(["--no-probe"], [FAULTS, "illegal-access"], { CUDA_LAUNCH_BLOCKING: "1" });
    expect(finding).toMatchObject({ category: "memory-fault", ...PROVEN });
  });

  it("gives the line of the kernel that Ascend's log names", SLOW, () => {
    const messages = [...faultMessages({ kernel: "KERNEL_0" }), "[AIC_INFO] args(0 to 3) after execute:WORDS, "];
    const { finding } = run([], [FAULTS, "illegal-access"], {
      VENDOR: "ascend",
      FAULT_LOG: asConsole(messages).join("\n"),
    });
    expect(finding).toMatchObject({ vendor: "ascend", ...PROVEN });
  });

  it("outlives the abort that ends an AMD fault, whose last launch is a suspect", SLOW, () => {
    const { finding, stderr } = run([], [FAULTS, "illegal-access"], { VENDOR: "amd", FAULT_LOG: `${RUNTIME_LINE}\n` });
    expect(finding?.suspects[0]).toBe(`It may be \`gather\`, launched from \`${FAULTS}:${LINE}\`.`);
    expect([finding?.vendor, finding?.kernel, finding?.arguments]).toEqual(["amd", undefined, undefined]);
    expect(stderr).toMatch(/rows +int64\[4\] +0x/);
  });

  it("stays off for CUDA where the probe is", SLOW, () => {
    const { scene } = run(["--no-probe"], [FAULTS, "illegal-access"], { FAULTSCENE_PROBE_SOCKET: "none" });
    expect(readdirSync(scene)).not.toContain("triton");
  });

  it("changes nothing that the program can see, and keeps up with odd launches", SLOW, () => {
    const alone = spawnSync(python, [BACKEND, UNSEEN], { env: ENV, encoding: "utf8" });
    const { stdout, scene, finding } = run(["--no-probe"], [UNSEEN]);
    expect(alone.stdout).toMatch(
      /freed True[\s\S]*_init_handles[\s\S]*'count': 8[\s\S]*mode data_ptr[\s\S]*compiled \['outer'/,
    );
    expect(stdout).toBe(alone.stdout);

    const [child, parent] = readdirSync(join(scene, "triton"))
      .map((name) => parseOrRefuse(LaunchRecord, JSON.parse(readFileSync(join(scene, "triton", name), "utf8")), name))
      .sort((a, b) => a.launches.length - b.launches.length);
    expect(child?.isPartial).toBe(false);
    expect(child?.launches.map(({ passed }) => passed[0])).toMatchObject([
      { shape: [9] },
      { shape: [4, 2], strides: [1, 4] },
    ]);
    expect([parent?.isPartial, parent?.launches.length]).toEqual([true, 1024]);
    expect(parent?.launches.findLast(({ grid }) => grid?.[1] === 2)).toMatchObject({
      grid: [2999, 2, 1],
      passed: [{ shape: [2999] }, { value: "2.5" }, { value: "8" }],
    });
    const places = ["TUNED", "PLAIN"].map((mark) => `${UNSEEN}:${lineOf(UNSEEN, mark)}`);
    expect(finding?.causes?.map((cause) => "place" in cause && cause.place)).toEqual(expect.arrayContaining(places));
  });
});
