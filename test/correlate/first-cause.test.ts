import fc from "fast-check";
import * as v from "valibot";
import { describe, expect, it } from "vitest";
import { explain, findingsInLog } from "../../src/explain/explain.js";
import { loadScanner } from "../../src/inputs/loaded.js";
import { Finding } from "../../src/model/report.js";
import { assertLine, findingsIn, healthyOutput, ILLEGAL, sourceOf, timeoutLine, xidLine } from "../logs/support.js";
import { folderOf } from "../support/cli.js";

const OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.";
const PEER_GONE = "[rank0]: RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4000";
const categories = async (...lines: string[]) => (await findingsIn(...lines)).map(({ category }) => category);

describe("the first cause", () => {
  it("is the one rank of 64 that faulted, among 50,000 lines", async () => {
    const peers = Array.from({ length: 64 }, (_, rank) => rank).filter((rank) => rank !== 37);
    const findings = await findingsIn(
      ...healthyOutput(30_000),
      ...peers.slice(0, 9).map((rank) => timeoutLine(rank)),
      ...Array.from({ length: 20_000 }, (_, thread) => assertLine(thread % 128)),
      "[rank37]: RuntimeError: CUDA error: device-side assert triggered",
      ...peers.slice(9).map((rank) => timeoutLine(rank)),
    );
    expect(findings).toHaveLength(1);
    expect(findings[0]).toMatchObject({
      category: "device-assert",
      kernel: { name: "nll_loss_kernel" },
      block: [3, 0, 0],
      thread: [0, 0, 0],
      stack: [{ file: "/src/Loss.cu", line: 250 }],
      process: { rank: 37 },
      evidence: [{ line: 30_010, repeats: 20_000 }],
    });
    expect(findings[0]!.consequences.find(({ category }) => category === "hang")!.ranks).toEqual(peers);
    expect(findings[0]!.ranks![0]).toMatchObject({ rank: 37, state: "faulted" });
  });

  it("is found after thousands of different ordinary errors", async () => {
    const word = (number: number) => number.toString(26).replace(/\d/g, (digit) => "qrstuvwxyz"[Number(digit)]!);
    const skipped = Array.from({ length: 40_000 }, (_, at) => `ValueError: cannot read the sample ${word(at)}`);
    expect(await categories(...skipped, ILLEGAL)).toEqual(["memory-fault"]);
    const failed = Array.from({ length: 3000 }, (_, at) => `request ${word(at)}: ${ILLEGAL}`);
    expect(await findingsIn(...failed)).toMatchObject([{ evidence: { 0: { line: 1, repeats: 3000 } } }]);
  });

  it("is nothing in a healthy job, or after an ordinary Python error", async () => {
    expect(await categories(...healthyOutput(400))).toEqual([]);
    expect(await categories("Traceback (most recent call last):", "ValueError: invalid argument")).toEqual([]);
    expect(await categories("[rank1]: KeyError: 'labels'", PEER_GONE)).toEqual(["host"]);
    expect(await categories(PEER_GONE)).toEqual(["communication"]);
  });

  it("is a rank's ordinary error, when the others only waited for that rank", async () => {
    const log = ["[rank1]: KeyError: 'labels'", timeoutLine(0), timeoutLine(2)].join("\n");
    expect(await explain([folderOf({ log })])).toMatchObject({
      findings: [{ category: "host", process: { rank: 1 }, consequences: [{ category: "hang", ranks: [0, 2] }] }],
    });
    expect(await categories("KeyError: 'labels'", PEER_GONE)).toEqual(["host"]);
    const refused = "(APIServer pid=7) ValueError: the prompt is too long";
    expect(await categories(refused, "(Worker pid=9) NCCL error: unhandled system error")).toEqual(["communication"]);
    expect(await categories("[rank1]: KeyError: 'labels'", timeoutLine(0), timeoutLine(1))).toEqual(["hang"]);
  });

  it("is a crash in host code, when a peer only lost its connection", async () => {
    const table = ["Root Cause (first observed failure):", "  rank : 1 (local_rank: 1)", "  exitcode : -11 (pid: 7)"];
    expect(await explain([folderOf({ log: [PEER_GONE, ...table].join("\n") })])).toMatchObject({
      findings: [{ category: "host", summary: expect.stringContaining("SIGSEGV"), process: { rank: 1 } }],
    });
  });

  it("is the timeout, when the rank that waited faults only as it is torn down", async () => {
    const stopped = "RuntimeError: CUDA error: unspecified launch failure";
    expect(await categories(timeoutLine(0), timeoutLine(1), `[rank1]: ${ILLEGAL}`)).toEqual(["hang"]);
    expect(await categories("DeepEP timeout check failed: rank = 1, thread = 0", stopped)).toEqual(["hang"]);
    expect(await categories(timeoutLine(0), `[rank1]: ${stopped}`)).toEqual(["memory-fault"]);
    expect(await categories(`[rank1]: ${ILLEGAL}`, timeoutLine(0), timeoutLine(1))).toEqual(["memory-fault"]);
  });

  it("is not an error that a library handled", async () => {
    const handled = [
      "E cuda_driver.cc:274] failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
      `WARNING 12-25 06:00:00 [worker.py:9] ${OUT_OF_MEMORY}`,
    ];
    for (const line of handled) expect(await categories(line, "ValueError: bad shape")).toEqual([]);
    const relayed = `[2026-12-25, 06:00:00 UTC] {subprocess.py:93} INFO - ${OUT_OF_MEMORY}`;
    expect(await categories(relayed, "AirflowException: Bash command failed")).toEqual(["out-of-memory"]);
  });

  it("goes by the clock in logs that were joined end to end", async () => {
    const at = (rank: number, clock: string) => `[rank${rank}]:[E1225 ${clock} a.cpp:1] ${ILLEGAL}`;
    const findings = await findingsIn(at(0, "06:00:09.1"), at(1, "06:00:02.1"), at(2, "06:00:05.1"));
    expect(findings.map(({ process, ranks }) => [process!.rank, ranks!.length])).toEqual([[1, 3]]);
  });

  it("puts a vague status under the sticky error that explains it", async () => {
    const findings = await findingsIn(
      "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling x",
      ILLEGAL,
    );
    expect(findings).toMatchObject([
      {
        facts: [{ value: "cudaErrorIllegalAddress (700)" }],
        consequences: [{ summary: expect.stringContaining("CUBLAS") }],
      },
    ]);
  });

  it("blames a peer's exit for a bad address, but not an allocation that the process survived", async () => {
    expect(await categories(`[rank1]: ${OUT_OF_MEMORY}`, `[rank0]: ${ILLEGAL}`)).toEqual(["out-of-memory"]);
    expect(await categories(`[rank0]: ${OUT_OF_MEMORY}`, `[rank0]: ${ILLEGAL}`)).toEqual(["memory-fault"]);
    expect(await categories(`WARNING: skipping a batch: ${OUT_OF_MEMORY}`, ILLEGAL)).toEqual(["memory-fault"]);
  });

  it("puts what a failed GPU caused under it, and keeps other GPUs' faults apart", async () => {
    const ecc = xidLine(48, "An uncorrectable double bit error (DBE) has been detected");
    const fault = (pci?: string) => xidLine(31, "Ch 00000008, MMU Fault", pci);
    expect(await categories(ecc, fault(), ILLEGAL)).toEqual(["hardware"]);
    expect(await categories(ecc, fault("0000:5e:00"))).toEqual(["hardware", "memory-fault"]);
  });

  it("says that a late error's traceback is not the place, and how to find the place", async () => {
    const traceback = ["Traceback (most recent call last):", '  File "train.py", line 9, in step', "    loss.item()"];
    const [late] = await findingsIn(...traceback, ILLEGAL);
    expect(late!.process).toBeUndefined();
    expect(late!.facts).toContainEqual({ label: "noticed at", value: "train.py:9 in step", share: "symbols" });
    expect(late!.advice.join(" ")).toMatch(/asynchronously.*`faultscene run -- /);
    const [prompt] = await findingsIn(...traceback, OUT_OF_MEMORY);
    expect(prompt!.process!.stack).toEqual([{ function: "step", file: "train.py", line: 9, source: "loss.item()" }]);
  });

  it("keeps a signature across threads, ranks and folders", async () => {
    const [[one], [two]] = await Promise.all([
      findingsIn(assertLine(1)),
      findingsIn(`[rank5]: /other${assertLine(9)}`),
    ]);
    expect(one!.signature).toBe(two!.signature);
  });

  it("reads a message and its context in the middle of a log of many blocks", async () => {
    const padding = "step\n".repeat(500_000);
    const [finding] = await findingsIn(`${padding}  File "train.py", line 9, in step`, OUT_OF_MEMORY, padding);
    expect(finding).toMatchObject({
      evidence: [{ line: 500_002, text: OUT_OF_MEMORY }],
      process: { stack: [{ line: 9 }] },
    });
  });

  it("reads a message whose lines lie in two blocks", async () => {
    const first = "========= Invalid __global__ read of size 4 bytes";
    const padding = "x".repeat((1 << 20) - first.length - 4);
    const [finding] = await findingsIn(padding, first, "=========     at gather(int *)+0x70 in a.cu:20");
    expect(finding).toMatchObject({ kernel: { name: "gather" }, evidence: [{ line: 2 }, { line: 3 }] });
  });
});

describe("every platform's rules", async () => {
  const { rules } = await loadScanner();

  it("have ids of their own, sources, and triggers that keep the scan fast", () => {
    expect(new Set(rules.map(({ id }) => id)).size).toBe(rules.length);
    expect(rules.filter(({ source }) => !source).map(({ id }) => id)).toEqual([]);
    expect(rules.flatMap(({ triggers }) => triggers).filter(({ length }) => length < 7)).toEqual([]);
  });

  it("give valid findings for cut, shuffled and corrupted lines", async () => {
    const whole = [assertLine(1), timeoutLine(2), xidLine(31, "faulted @ 0x7f_00001000"), ILLEGAL, OUT_OF_MEMORY];
    const cut = fc
      .tuple(fc.constantFrom(...whole), fc.nat(200), fc.nat(200))
      .map(([line, from, to]) => line.slice(from % 40, to));
    const piece = fc.oneof(
      cut,
      fc.constantFrom(...whole, ...rules.flatMap(({ triggers }) => triggers)),
      fc.string(),
      fc.constantFrom("\n", "\r", "\x1b[", "9".repeat(30)),
    );
    await fc.assert(
      fc.asyncProperty(fc.array(piece, { maxLength: 30, size: "max" }), async (pieces) => {
        for (const finding of await findingsInLog(sourceOf(pieces.join("")))) v.parse(Finding, finding);
      }),
    );
  });
});
