import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { memorySource } from "../../../../src/formats/bytes.js";
import { faultsInLogs } from "../../../../src/vendors/ascend/dump/plog/read.js";
import { findingOf } from "../../../../src/vendors/ascend/explain/finding.js";
import { shortName } from "../../../../src/vendors/ascend/explain/kernel-name.js";
import { asConsole, asPlog, faultMessages, KERNEL, type LoggedFault } from "../../../support/ascend/plog-writer.js";
import { scratch } from "../../../support/cli.js";
import { writeFile } from "../../../support/files.js";
import { explainText, factOf, tableOf } from "../support.js";

const NO_BITS: LoggedFault = { words: ["0", "0", "0"], text: "timeout or trap error." };
const ASSERTION =
  "[ASSERT] [CANN_VERSION : 8.2.RC1][TimeStamp : 0] /build/impl/../ascendc/gather.h:137: Assertion `(i < n)' Index 99 out of range[0 16)!";
const printed = asConsole(faultMessages());
const wrapped = (width: number, joint: string) =>
  printed.map((line) => line.match(new RegExp(`.{1,${width}}`, "g"))!.join(joint));

describe("one AI Core error", () => {
  it.each<[string, string | string[]]>([
    ["a plog", asPlog(faultMessages())],
    ["a program's output", printed],
    ["vLLM's prefixes", printed.map((line) => `(Worker_TP1 pid=4242) ERROR 01-05 09:30:11 [executor.py:1] ${line}`)],
    ["a prefix that no rule knows", printed.map((line) => `[Stage-0] ${line}`)],
    ["a paste that was wrapped at 80 columns", wrapped(80, "\n")],
    ["a paste that was wrapped at 131 columns, with CRLF", wrapped(131, "\r\n")],
    ["a paste with padding at each wrap", wrapped(120, " ".repeat(90))],
    ["a paste that lost its line ends", printed.map((line) => line.trim()).join(" ")],
    ["a Python repr", `RuntimeError('${printed.join("\\n")}')`],
    [
      "a worker's report, repeated by its parent",
      [...printed, "step 2", ...printed.map((line) => `(Engine pid=1) ${line}`)],
    ],
  ])("is one finding in %s", async (_, text) => {
    const { findings } = await explainText(text);
    expect(findings).toHaveLength(1);
    expect(findings[0]).toMatchObject({
      category: "memory-fault",
      summary: "`GatherV2` read from a bad address in global memory, in the copy engine (MTE)",
      kernel: { name: "GatherV2", symbol: KERNEL },
      block: [2, 0, 0],
      access: { kind: "read", space: "global" },
      process: { pid: 4242, device: 0 },
    });
    expect(factOf(findings[0], "pc")).toMatch(/^offset 0x3f8, rebuilt/);
    expect(factOf(findings[0], "result")).toContain("507035");
    expect(tableOf(findings[0], "Cores")?.map(([core]) => core)).toEqual(["vector core 5", "vector core 6"]);
  });

  it("is one finding in a plog and the output together, however often the kernel is named again", async () => {
    const folder = scratch();
    const messages = faultMessages();
    writeFile(`${folder}/plog.log`, asPlog([...messages, ...Array(900).fill("busy"), ...messages.slice(-3)]));
    writeFile(`${folder}/output.log`, printed.join("\n"));
    const { findings } = await explain([folder]);
    expect(findings.map(({ category }) => category)).toEqual(["memory-fault"]);
    expect(findings[0]?.consequences.map(({ summary }) => summary)).toEqual([expect.stringContaining("507035")]);
  });

  it("takes the bits of the extend line when the error code is 0", async () => {
    const { findings } = await explainText(asPlog(faultMessages({ words: ["0", "0x800", "0"] })));
    expect(findings[0]?.category).toBe("misaligned-address");
  });

  it("is that of the core with an error bit, not of one that was stopped with it", async () => {
    const stopped = faultMessages({ ...NO_BITS, cores: [1] }).slice(0, 2);
    const { findings } = await explainText(asPlog([...stopped, ...faultMessages({ serial: 5 })]));
    expect(findings.map(({ category }) => category)).toEqual(["memory-fault"]);
    expect(factOf(findings[0], "core")).toMatch(/^vector core 5 and 2 more/);
  });

  it.each<[string, string, string]>([
    ["a timeout", asPlog(faultMessages({ ...NO_BITS, timedOut: true })), "hang"],
    ["a trap", asPlog(faultMessages(NO_BITS)), "trap"],
    ["an assertion in the plog", asPlog([...faultMessages(NO_BITS), ASSERTION]), "device-assert"],
    ["an assertion printed before it", [ASSERTION, ...asConsole(faultMessages(NO_BITS))].join("\n"), "device-assert"],
  ])("with no bit set is told by %s", async (_, text, category) => {
    const { findings } = await explainText(text);
    expect(findings).toMatchObject([{ category, kernel: { name: "GatherV2" } }]);
  });

  it("gives an assertion's line and bounds", async () => {
    expect((await explainText(ASSERTION)).findings).toMatchObject([
      {
        stack: [{ file: "/build/ascendc/gather.h", line: 137 }],
        cause: { kind: "bad-index", text: "an index is 99; it must be at least 0 and below 16" },
      },
    ]);
  });

  it("is the hardware's when the driver reports an event with it", async () => {
    const [core = "", extend = ""] = faultMessages();
    const { findings } = await explainText([
      `Execution_Error(EZ2001): ${core}`,
      extend,
      "Fault RAS occurs in the system: HBM multi-bit ECC.",
    ]);
    expect(findings.map(({ category }) => category)).toEqual(["hardware"]);
  });

  it("does not claim a trap when the extend line was cut off", async () => {
    const { findings } = await explainText(faultMessages(NO_BITS)[0]!);
    expect(findings[0]?.summary).toContain("lines that say how are missing");
  });

  it("reads the 950's decimal bits and newer wording", async () => {
    const { findings } = await explainText([
      "An error occurs on the device(chipId:1, dieId:0), the serial number is 3, the error is aivec error, core id is 9, error code = 286, 340, dump info: pc start: 0x100040800000, current: 0x100040800200, sc error info: 0xffff, su error info: 0x1,0x2, mte error info: 0x5, vec error info: 0x4080018000000000, cube error info: 0, l1 error info: 0, aic error mask: 0x1, para base: 0x10.",
      "The extend info: errcode:(286, 340) errorStr: The address for VEC to access UB is not aligned. subErrType: 0x4.",
      "[DFX_INFO]AI Core kernel execution failed, device_id=1, stream_id=2, report_stream_id=2, task_id=3, flip_num=0, fault kernel_name=_Z5scalePfi, fault kernel info ext=none, program id=0, hash=1.",
    ]);
    expect(findings).toMatchObject([{ category: "misaligned-address", kernel: { name: "scale" } }]);
    expect(factOf(findings[0], "pc")).toMatch(/^offset 0x180,/);
  });
});

describe("a job", () => {
  const ofRank = (rank: number, fault: LoggedFault, second: number) =>
    asConsole(faultMessages({ chip: rank, ...fault }), 100 + rank, second).map((line) => `[rank${rank}]: ${line}`);
  const interleaved = (a: string[], b: string[]) => a.flatMap((line, at) => [line, b[at] ?? ""]);

  it("whose ranks fail alike has one finding, for the earliest", async () => {
    const { findings } = await explainText(interleaved(ofRank(0, {}, 12), ofRank(1, {}, 11)));
    expect(findings).toMatchObject([{ process: { rank: 1, device: 1 } }]);
    expect(findings[0]?.ranks?.map(({ rank }) => rank).sort()).toEqual([0, 1]);
  });

  it("keeps two ranks' interleaved errors apart", async () => {
    const other = { kernel: "softmax_kernel_0", words: ["0x10", "0", "0"], stoppedAt: 0x90 } satisfies LoggedFault;
    const { findings } = await explainText(interleaved(ofRank(0, {}, 12), ofRank(1, other, 11)));
    expect(findings.map(({ kernel, category }) => [kernel?.name, category])).toEqual([
      ["softmax_kernel", "illegal-instruction"],
      ["GatherV2", "memory-fault"],
    ]);
    expect(factOf(findings[0], "later faults")).toContain("`GatherV2`");
  });

  it("names the kernel of a rank whose lines were cut, from one that failed at the same place", async () => {
    const { findings } = await explainText([...ofRank(0, {}, 11).slice(0, 4), ...ofRank(1, {}, 12)]);
    expect(findings).toMatchObject([{ kernel: { name: "GatherV2" }, process: { rank: 0 } }]);
  });

  it("puts the peers' HCCL timeouts under the fault", async () => {
    const timeout =
      "[rank3]: EI0002: [PID: 9] 2026-01-05-09:30:05.000.000 The wait execution of the Notify register times out.";
    const { findings } = await explainText([timeout, ...ofRank(0, {}, 12)]);
    expect(findings).toHaveLength(1);
    expect(findings[0]?.consequences).toContainEqual(expect.objectContaining({ category: "hang", ranks: [3] }));
  });
});

it.each([
  [KERNEL, "GatherV2"],
  ["FlashAttentionScore_5881aeec01e51adb01fb1db8be1c04f0_10000000000022420943_mix_aic", "FlashAttentionScore"],
  ["te_add_0123456789abcdef_0123456789abcdef_1__kernel0", "te_add"],
  ["-1_0_1_trans_TransData_170", "TransData"],
  ["_conv1d_update_kernel_0", "_conv1d_update_kernel"],
  ["paged_attention_16_mix_aic", "paged_attention"],
])("shortens %s", (symbol, name) => expect(shortName(symbol)).toBe(name));

it("reads a log with any piece cut out or replaced", () => {
  const whole = asPlog([
    ...faultMessages(),
    ASSERTION,
    "[AIC_INFO] input:0;shape:[2,3];format:ND;dtype:DT_FLOAT;addr:0x10;size:24 bytes",
  ]);
  fc.assert(
    fc.property(
      fc.nat(whole.length),
      fc.nat(300),
      fc.string({ unit: fc.constantFrom(..."0x19, ()\n:") }),
      (at, length, patch) => {
        const text = whole.slice(0, at) + patch + whole.slice(at + length);
        for (const fault of faultsInLogs([memorySource(Buffer.from(text), "log")]))
          expect(findingOf(fault).vendor).toBe("ascend");
      },
    ),
  );
});
