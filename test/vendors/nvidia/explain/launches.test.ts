import { describe, expect, test } from "vitest";
import { UNKNOWN_KERNEL } from "../../../../src/execution/launches.js";
import { newFinding } from "../../../../src/model/finding.js";
import { launch, packed, record, region, sceneWith } from "../../../support/execution.js";
import { coreBytes, explainInWords } from "../support.js";

function explain(made, { logFindings = [], ...contents } = {}) {
  const scene = sceneWith(made, contents);
  return explainInWords(scene.files.find(({ role }) => role === "core")?.source, scene, logFindings);
}
const from = (line: number) => ({ stack: [{ function: "main", file: "train.py", line }] });

describe("a core's kernel and the noted launches", () => {
  const LABELS = 0x7f3b9be00000n;
  const core = coreBytes("assert");
  const checkLabels = (fields, classes = 10) =>
    launch("_Z11checkLabelsPKii", { grid: [4, 1, 1], blockDim: [64, 1, 1], ...packed(LABELS, classes), ...fields });

  test("are matched by symbol, dimensions and arguments, among the unfinished", () => {
    const launches = [
      checkLabels({ ...from(1), finished: true }),
      checkLabels({ ...from(2), grid: [5, 1, 1] }),
      checkLabels(from(3), 11),
      checkLabels(from(4)),
      launch("other", from(5)),
    ];
    const { finding } = explain(record(launches, [region(LABELS, 1024, { name: "labels" })]), { core });
    expect(finding.process).toMatchObject({ pid: 7, stack: [{ line: 4 }] });
    expect(finding.launches.map(({ faulted }) => faulted)).toEqual([undefined, undefined, undefined, true, undefined]);
    expect(finding.arguments[0].buffer).toMatchObject({ name: "labels", bytes: 1024 });
  });

  test("state only what several matches agree on", () => {
    const launches = [checkLabels(from(4)), checkLabels(from(9))];
    const regionAt = (address, { stack }) =>
      address === LABELS ? region(LABELS, 1024, { name: `at${stack[0].line}` }) : undefined;
    const { finding } = explain(record(launches, [], { regionAt }), { core });
    expect([finding.process.stack, finding.arguments[0].buffer]).toEqual([undefined, undefined]);
    expect(finding.launches.some(({ faulted }) => faulted)).toBe(false);
    expect(finding.suspects.join()).toContain("`train.py:4` or `train.py:9`");
  });

  test("say so when none matches", () => {
    const { finding, notes } = explain(record([launch("other", from(1))]), { core });
    expect(finding.process.stack).toBeUndefined();
    expect(notes.join()).toContain("No noted launch matches");
  });

  test("give dimensions and arguments when the warp has exited", () => {
    const [keys, slots] = [0x7fe62a000000n, 0x7fe783e00000n];
    const fields = packed(packed(keys, 4096, 655360).parameters, slots, Buffer.of(0xf7, 0xff));
    const append = launch("_ZN2kv6appendILi12EEEvNS_5CacheEPKis", { grid: [4, 3, 1], blockDim: [16, 8, 1], ...fields });
    const { finding } = explain(record([append], [region(keys, 5 * 2 ** 30)]), {
      core: coreBytes("int32-overflow"),
    });
    expect(finding.kernel).toMatchObject({ grid: [4, 3, 1], blockDim: [16, 8, 1] });
    expect(finding.arguments).toMatchObject([
      { pointers: [{ offset: 0, value: "0x7fe62a000000", buffer: { bytes: 5 * 2 ** 30 } }] },
      { value: "0x7fe783e00000" },
      { value: "-9" },
    ]);
  });

  test.each([
    [
      "__global__ void checkLabels(const int* __restrict__ labels, // one each\n int classes = 3) {",
      ["labels", "classes"],
    ],
    ["__global__ void checkLabels(const int* labels, const Count) {", ["labels", undefined]],
    ["__global__ void checkLabels(const int* labels, int* classes) {", [undefined, undefined]],
    ["__global__ void checkLabels(ARGUMENTS) {", [undefined, undefined]],
    ["__global__ void checkLabels(const int* labels,\n#if A\nint a\n#else\nint b\n#endif\n) {", [undefined, undefined]],
  ])("take names from the scene's source only if it agrees: %j", (definition, names) => {
    const { finding } = explain(record([checkLabels({})]), { core, source: "\n".repeat(113) + definition });
    expect(finding.arguments.map(({ name }) => name)).toEqual(names);
  });
});

describe("a scene with no core", () => {
  const failed = { trigger: "error", errorCode: 700 };
  const readPages = (fields) => launch("read_pages", { ...packed(0x7f0000001000n, -3, 0x3f000000, 0n, 0n), ...fields });

  test("names the only unfinished kernel, with Triton's declared parameters", () => {
    const declared = [
      { name: "cache", type: "*bf16" },
      { name: "step", type: "i32" },
      { name: "scale", type: "fp32" },
    ];
    const launches = [launch("earlier", { finished: true }), readPages(from(8))];
    const { finding } = explain(record(launches, [], { ...failed, declaredParameters: () => declared }));
    expect(finding).toMatchObject({
      category: "memory-fault",
      basis: "launches",
      kernel: { name: "read_pages", language: "triton" },
    });
    expect(finding.arguments.map(({ name, value }) => [name, value])).toEqual([
      ["cache", "0x7f0000001000"],
      ["step", "-3"],
      ["scale", "0.5"],
    ]);
  });

  test("lists suspects when several kernels were unfinished", () => {
    const { finding } = explain(record([readPages(from(8)), launch("_Z4reluPf", from(9))], [], failed));
    expect(finding.kernel).toBeUndefined();
    expect(finding.suspects).toEqual([
      "It may be `read_pages`, launched from `train.py:8`.",
      "It may be `relu`, launched from `train.py:9`.",
    ]);
  });

  describe("whose dump began, after a wait that succeeded", () => {
    const launches = [launch("fill", { ...from(7), finished: true, lastFinished: true }), readPages(from(8))];
    const explained = (fields) => explain(record(launches, [], { ...failed, dumpBegan: true, ...fields }));

    test("does not blame the next kernel for what may be a last store", () => {
      const { finding, notes } = explained({});
      expect([finding.kernel, finding.summary]).toEqual([undefined, "one of 2 kernels used an illegal address"]);
      expect(finding.suspects.join()).toMatch(/`fill`.*`read_pages`/);
      expect(notes.join()).toContain("a wait can hide a fault");
    });

    test.each([{ errorCode: 710 }, { trigger: "hang" }, { dumpBegan: false }])("names it with %j", (fields) => {
      expect(explained(fields).finding.kernel.name).toBe("read_pages");
    });
  });

  test("names no kernel when the only unfinished one is one that the probe could not see", () => {
    const { finding } = explain(record([launch(UNKNOWN_KERNEL, from(8))], [], failed));
    expect([finding.kernel, finding.summary]).toEqual([undefined, "a kernel used an illegal address"]);
    expect(finding.suspects).toEqual(["It may be a kernel that the probe could not see, launched from `train.py:8`."]);
  });

  test.each([
    ["_Z1kPKiPf", 0n, ["int32", "float32"]],
    ["_Z1kPKcPv", 0n, [undefined, undefined]],
    ["_Z1kPKiPf", 64n, [undefined, "float32"]],
  ])(
    "gives an allocation the dtype that %s declares, if it is pointed at its start (+%d)",
    (symbol, offset, dtypes) => {
      const [first, second] = [0x7f0000000000n, 0x7f0000200000n];
      const made = record(
        [launch(symbol, packed(first + offset, second))],
        [region(first, 256), region(second, 256)],
        failed,
      );
      expect(explain(made).finding.arguments.map(({ buffer }) => buffer.dtype)).toEqual(dtypes);
    },
  );

  test("gives no dtype to a pool that several arguments point into", () => {
    const pool = 0x7f0000000000n;
    const made = record([launch("_Z1kPfS_", packed(pool, pool + 512n))], [region(pool, 1 << 20)], failed);
    expect(explain(made).finding.arguments.map(({ buffer }) => buffer.dtype)).toEqual([undefined, undefined]);
  });

  test.each([
    [
      'extern "C" __global__ void look_up(const float *__restrict__ palette, const long long n) {',
      ["palette", "n"],
      ["const float*", "long long"],
    ],
    ["__global__ void look_up(float* palette, int n) {", [undefined, undefined], [undefined, undefined]],
    [
      "__global__ void look_up(float* a, long n) {} __global__ void look_up(int* b, long m) {}",
      [undefined, undefined],
      [undefined, undefined],
    ],
  ])("takes names and types from a kernel in a script's string, if only one fits: %j", (code, names, types) => {
    const made = record([launch("look_up", packed(0x7f0000000000n, 5n))], [], failed);
    const { finding } = explain(made, { source: `import cupy\nCODE = """\n${code}"""\n` });
    expect([finding.arguments.map(({ name }) => name), finding.arguments.map(({ type }) => type)]).toEqual([
      names,
      types,
    ]);
  });

  test("takes the kernel that the log names", () => {
    const logged = newFinding({
      category: "device-assert",
      vendor: "nvidia",
      summary: "",
      signature: "",
      kernel: { name: "relu" },
    });
    const made = record([readPages(from(8)), launch("_Z4reluPf", from(9))], [], {
      trigger: "error",
      errorCode: 710,
    });
    expect(explain(made, { logFindings: [logged] }).finding).toMatchObject({
      kernel: { name: "relu" },
      process: { stack: [{ line: 9 }] },
    });
  });

  describe("whose assert is in a lambda", () => {
    const INDEX = "_ZN2at6native24index_elementwise_kernelILi128ELi4EiEEvlT1_";
    const launches = [launch("_Z4fillPf", from(7)), launch(INDEX, from(8)), launch("_Z3sumPf", from(9))];
    function findingFor(file: string) {
      const logged = {
        category: "device-assert",
        vendor: "nvidia",
        signature: "printed",
        stack: [{ file, line: 111 }],
      };
      const made = record(launches, [], { trigger: "error", errorCode: 719 });
      return explain(made, { logFindings: [newFinding({ summary: "", ...logged })] }).finding;
    }

    test("takes the kernel that runs the lambdas of that PyTorch file", () => {
      expect(findingFor("/pytorch/aten/src/ATen/native/cuda/IndexKernel.cu").process.stack).toMatchObject([
        { line: 8 },
      ]);
    });

    test("names none for another file, and is grouped by what the assert printed", () => {
      const { kernel, signature } = findingFor("/app/IndexKernel.cu");
      expect([kernel, signature]).toEqual([undefined, "printed"]);
    });
  });

  test("gives nothing for an error that no running kernel raises", () => {
    expect(explain(record([readPages({})], [], { trigger: "error", errorCode: 2 })).finding).toBeUndefined();
  });
});
