import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { fileSource } from "../../../../src/formats/bytes.js";
import { SceneWriter } from "../../../../src/scene/writer.js";
import { CodeObject } from "../../../../src/vendors/amd/isa/code-object.js";
import { fixture, scratch } from "../../../support/cli.js";
import { packed } from "../../../support/execution.js";
import { describeWith } from "../../../support/needs.js";
import { LLVM, output } from "../support.js";

const GATHER = "_ZN2at6native24vectorized_gather_kernelILi16ElEEvPcS2_PT0_illllb";
const ABORTED =
  ":0:rocdevice.cpp :3675: 8349 us: Callback: Queue 0x7f1a aborting with error : HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation resulted in a hardware exception. code: 0x1016";

async function onlyFinding(lines: string[], ...others: string[]) {
  const log = join(scratch(), "job.log");
  writeFileSync(log, `${lines.join("\n")}\n`);
  const { findings } = await explain([log, ...others]);
  expect(findings).toHaveLength(1);
  return findings[0];
}

describe("an assert that prints", () => {
  const printed = (place: string, condition: string) =>
    `/pytorch/aten/src/ATen/native/hip/${place}: Device-side assertion \`${condition}' failed.`;

  test.each([
    [
      printed("Indexing.hip:1292: indexSelectLargeIndex", "srcIndex < srcSelectDimSize"),
      "indexSelectLargeIndex",
      /embedding's rows/,
    ],
    [printed("IndexKernel.hip:93: operator()", 'index < sizes[i] && "index out of bounds"'), undefined, /index tensor/],
    [printed("Loss.hip:250: nll_loss_forward", "t >= 0 && t < n_classes"), "nll_loss_forward", /target label/],
    [
      "device assertion failed: 'index out of bounds: 0 <= tmp4 < 50', in unknown at /tmp/c7k.py:31",
      undefined,
      /index tensor/,
    ],
  ])("gives its cause: %s", async (line, kernel, text) => {
    const finding = await onlyFinding([line, line, ABORTED]);
    expect(finding).toMatchObject({ vendor: "amd", category: "device-assert", cause: { kind: "bad-index" } });
    expect(finding.cause?.text).toMatch(text);
    expect(finding.kernel?.name).toBe(kernel);
  });

  test("is not the string in a dump of Triton's IR", async () => {
    const line = String.raw`@printfFormat_2 = internal constant [9 x i8] c"device assertion failed: 'x', in unknown at a.py:28\0A"`;
    expect((await onlyFinding([line, ABORTED])).category).toBe("trap");
  });
});

describe("an assert that only aborts", () => {
  test("is a suspect where HIP names one of PyTorch's asserting kernels", async () => {
    const { cause, suspects, advice } = await onlyFinding([`Kernel Name: ${GATHER}`, ABORTED]);
    expect([cause, suspects]).toEqual([undefined, [expect.stringContaining("outside the table")]]);
    expect(advice[0]).toContain("tokenizer");
  });

  test.each([
    ["another's kernel of that name", "_Z24vectorized_gather_kernelILi16ElEvPc", ABORTED],
    ["another status", GATHER, ABORTED.replace("EXCEPTION", "ILLEGAL_INSTRUCTION").replace("1016", "2a")],
  ])("is no suspect with %s", async (_, symbol, error) => {
    expect((await onlyFinding([`Kernel Name: ${symbol}`, error])).suspects).toEqual([]);
  });

  test.each([
    [{ AMD_SERIALIZE_KERNEL: "3" }, "bad-index"],
    [{}, undefined],
  ])("after a traced launch with %j has the cause %s", async (variables, kind) => {
    const scene = new SceneWriter(scratch(), { vendor: "amd", level: "norm", command: ["python"], process: {} });
    const trace = `:3:rocvirtual.cpp :723 : 8348 us: [pid:110 tid:0x7f5f] ShaderName : ${GATHER}\n${ABORTED}\n`;
    scene.write({ path: "output.log", role: "log", share: "data" }, trace);
    scene.update({ variables, complete: true });
    expect((await explain([scene.folder])).findings.map(({ cause }) => cause?.kind)).toEqual([kind]);
  });
});

describeWith({ clang: LLVM.clang }, "a wave that aborted", ({ clang }) => {
  const object = join(scratch(), "pytorch.co");
  function dump(reason: string): string[] {
    const flags = "-x hip -std=c++17 -nogpulib -nogpuinc -O2 --offload-arch=gfx90a --cuda-device-only";
    output(clang, ...flags.split(" "), "--no-gpu-bundle-output", "-c", fixture("amd/pytorch.hip"), "-o", object);
    const pc = (0x7f0000100000n + new CodeObject(fileSource(object)).kernels[0].value).toString(16);
    const pointers = [0x7f0000400000n, 0x7f0000500000n, 0x7f0000600000n];
    const { parameters } = packed(...pointers, 8, 256n, 32000n, 256n, 256n, 0);
    const name =
      "void at::native::vectorized_gather_kernel<16, long>(char*, char*, long*, int, long, long, long, long, bool)";
    return [
      `wave_1: pc=0x${pc} (kernel_code_entry=0x${pc} <${name}>, kernargs=0x7f0000300000) (stopped, reason: ${reason})`,
      "Global memory (kernarg segment, 68 bytes):",
      `    0x7f0000300000: ${parameters!.swap32().toString("hex").match(/.{8}/g)!.join(" ")}`,
      `Disassembly for function ${name}:`,
      `    code object: memory://42#offset=0x5000&size=${statSync(object).size}`,
      "    loaded at: [0x7f0000100000-0x7f0000104000]",
      "End of disassembly.",
      ABORTED,
    ];
  }

  test("proves the cause, and with its code object the valid range", async () => {
    const lines = dump("ASSERT_TRAP");
    expect((await onlyFinding(lines)).cause?.text).toMatch(/embedding's rows$/);
    const finding = await onlyFinding(lines, object);
    expect(finding).toMatchObject({ category: "device-assert", suspects: [], cause: { kind: "bad-index" } });
    expect(finding.cause?.text).toContain("with 32000 rows, the valid range is 0 to 31999");
    expect(finding.arguments?.[5]).toEqual({ name: "ind_dim_size", type: "long", value: "32000" });
  });

  test("is no assert when it stopped for another reason", async () => {
    const { category, cause } = await onlyFinding(dump("INT_DIVIDE_BY_0"), object);
    expect([category, cause]).toEqual(["trap", undefined]);
  });
});
