/** Messages that no rule knows. Every one here is made up. */
import { describe, expect, it } from "vitest";
import { renderHtml } from "../../src/render/html/report.js";
import { renderMarkdown } from "../../src/render/markdown/report.js";
import { renderTerminal } from "../../src/render/terminal/report.js";
import { findingsIn, PACKAGES, reportOn, traceback } from "./support.js";

const raisedIn = (file: string, error: string) => traceback(error, `${PACKAGES}/${file}`, `${PACKAGES}/torch/_ops.py`);

describe("an accelerator's or compiler's error", () => {
  it.each([
    ["launch-config", "none", raisedIn("flashinfer/decode.py", "ValueError: the page size must be even")],
    ["unknown", "nvidia", raisedIn("flash_attn/interface.py", "RuntimeError: the moon is full")],
    ["compile-error", "none", raisedIn("torch/_dynamo/exc.py", "torch._dynamo.exc.Unsupported: a generator")],
    ["compiler-crash", "none", raisedIn("triton/compiler/code_generator.py", "IndexError: map::at")],
    ["install", "ascend", traceback("ModuleNotFoundError: No module named 'torch_npu'")],
    ["out-of-memory", "none", traceback("MemoryError: not enough GPU memory for the index")],
    ["accuracy", "none", traceback("FloatingPointError: the gradient has a NaN")],
    ["unknown", "amd", "terminate called after throwing an instance of 'Oops'\n  what():  hipFoo gave up"],
    ["launch-config", "nvidia", "F0101 10:00:00.1 7 pool.cu:9] Check failed: width % 4 == 0"],
    ["unknown", "nvidia", "E0101 10:00:00.1 7 engine.cc:9] cuDNN lost its way"],
    ["unknown", "nvidia", "sum: sum.cu:9: int main(): Assertion `total == 3' failed."],
    ["unknown", "nvidia", raisedIn("cupy/core.py", "TypeError: argument 2 must be iterable")],
    ["unknown", "nvidia", traceback("RuntimeError: Unable to find a valid cuDNN algorithm to run convolution")],
    ["unknown", "amd", "amdgpu:\n   the second message failed"],
    ["compiler-crash", "none", "F external/xla/xla/service/fuse.cc:9] Check failed: a < b"],
    ["compile-error", "nvidia", "[E] IBuilder::build: Error Code 9: Internal Error (no tactic for a node)"],
    ["compile-error", "nvidia", "error: command '/opt/bin/nvcc' failed with exit status 1"],
    ["unknown", "nvidia", "ERROR Is the GPU out of memory? cuDNN lost its way"],
    ["unknown", "nvidia", "ERROR cuDNN lost its way, possibly because it ran out of memory"],
    ["out-of-memory", "nvidia", "ERROR cuDNN is out of memory. Is the batch too large?"],
    ["install", "nvidia", "ERROR could not run ptxas to learn its release"],
    ["accuracy", "nvidia", traceback("RuntimeError: the cuBLAS output does not match the reference")],
    [
      "compile-error",
      "none",
      "ld.lld: error: undefined hidden symbol: twice\n>>> referenced by /tmp/comgr-1a/in/a.o:(sum)",
    ],
    ["compile-error", "none", "sum.cl:3:1: error: a stray token"],
    ["hardware", "nvidia", "[ 7.000100] NVRM: GPU0 kgspWake: the wait timed out"],
    ["unknown", "nvidia", "[ 7.000100] NVRM: GPU0 pageIn: the wait timed out"],
    ["illegal-instruction", "amd", "amdgpu: *ERROR* an illegal opcode in a ring"],
    ["unknown", "none", raisedIn("triton/compiler/a.py", "OSError: [Errno 28] No space left on device")],
    ["launch-config", "none", "thread 'a' panicked at /crates/cubecl-core-0.1.0/src/a.rs:3:9:\nGridTooLarge"],
    ["launch-config", "nvidia", traceback("RuntimeError: ops/sum.cu 12\nthe width must be even")],
    ["accuracy", "none", traceback("Exception: the model diverged to NaN")],
    ["install", "none", raisedIn("xformers/ops.py", "RuntimeError: No such operator lib::sum")],
    ["hang", "none", "[ 7.000100] xe 0000:03:00.0: a GPU hang in the copy engine"],
    ["install", "none", "Node: 'a/b'\n  (0) INTERNAL: The DNN library was not found"],
    ["accuracy", "none", traceback("Exception: the loss scale is at its minimum")],
    ["communication", "none", "[node1:7] *** An error occurred in MPI_Bcast"],
    ["out-of-memory", "nvidia", "F0101 10:00:00.1 7 a.cpp:9] Check failed: grow(size) == cudaSuccess (2 vs. 0)"],
    ["install", "nvidia", "/usr/bin/ld: cannot find -lcufoo\ncollect2: error: ld returned 1 exit status"],
    ["unknown", "nvidia", "assertion 'p + size == top' failed in pop(size_t, cudaStream_t)"],
    ["install", "none", traceback("ValueError: Gloo support has not been built")],
    ["communication", "none", traceback("RuntimeError: Gloo found two rings")],
    [
      "compile-error",
      "amd",
      "FAILED: a.hip.o\nhipcc -c a.hip\na.hip:3:1: error: a stray token\nninja: build stopped: x",
    ],
    [
      "compiler-crash",
      "none",
      `Fatal Python error: Aborted\n\nCurrent thread 0x1 (most recent call first):\n  File "${PACKAGES}/tilelang/lower.py", line 3 in lower`,
    ],
    [
      "launch-config",
      "none",
      `${PACKAGES}/xformers/ops.py:3: in check\n    raise x\nE   NotImplementedError: odd heads`,
    ],
  ])("is %s on %s: %s", async (category, vendor, log) => {
    expect(await findingsIn(log)).toMatchObject([{ category, vendor }]);
  });

  it("is the one that says why, after one that only points to it", async () => {
    const lines = ["ERROR nvcc failed, see the log below", "ERROR nvcc met a stray token"];
    expect(await findingsIn(...lines)).toMatchObject([{ evidence: [{ line: 2 }] }]);
    expect(await findingsIn("ATC failed, check the log", "E10999: The graph has two ends")).toMatchObject([
      { category: "compile-error", evidence: [{ line: 2 }] },
    ]);
  });

  it("is the root of a chain, unless that is a lookup that missed", async () => {
    const wrapped = (root: string, link: string) =>
      findingsIn(
        raisedIn("triton/compiler/a.py", root),
        "",
        link,
        "",
        raisedIn("triton/compiler/b.py", "ValueError: b"),
      );
    const [direct] = await wrapped(
      "TypeError: a",
      "The above exception was the direct cause of the following exception:",
    );
    expect(direct!.summary).toContain("TypeError");
    const [missed] = await wrapped(
      "KeyError: 'a'",
      "During handling of the above exception, another exception occurred:",
    );
    expect(missed!.summary).toContain("ValueError");
  });
});

describe("what ended a job with no such error", () => {
  it.each([
    [/raised KeyError/, traceback("KeyError: 'cuda'")],
    [/raised RuntimeError/, traceback("RuntimeError: Expected all tensors to be on the same device, cuda:0 and cpu")],
    [/raised FileNotFoundError/, traceback("FileNotFoundError: [Errno 2] '/data/CUDA/runs/a.txt'")],
    [/no such table/, traceback("LookupError: 2 root error(s) found.\n  (0) no such table")],
    [/port is taken/, traceback("ValueError: the port is taken by ['serve', '--backend', 'ascend']")],
    [/raised ValueError/, traceback("ValueError: the table has a NaN")],
    [/raised StopIteration/, traceback("StopIteration")],
    [/threw std::out_of_range/, "terminate called after throwing an instance of 'std::out_of_range'\n  what():  at"],
    [/SIGSEGV/, "run.sh: line 3:  4100 Segmentation fault      (core dumped) ./train"],
    [/SIGKILL/, "loading\nKilled"],
    [/interrupted/, traceback("KeyboardInterrupt")],
    [/time limit/, "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO TIME LIMIT ***"],
    [/stray token/, "a.cpp:3:1: error: a stray token\na.cpp:9:1: error: another\nmake: *** [a.o] Error 1"],
    [/overwritten/, "free(): invalid next size (fast)\nAborted (core dumped)"],
    [/SIGSEGV/, 'Thread 2 "app" received signal SIGSEGV, Segmentation fault.'],
    [/SIGABRT/, "ERROR:launcher:Rank 2 crashed with exit code -6"],
    [/no such model/, "Error: no such model"],
    [/no pulse/, "ERROR 01-01 10:00:00 client.py:9] TimeoutError('no pulse')"],
    [/failed to read a batch/, "failed to read a batch\nmain: step() failed"],
    [/a\.c:9/, "a.c:9: fatal error\nb.c:3: fatal error"],
    [/inside a traceback/, traceback("")],
    [/SIGBUS/, "job.sh: line 4: 4100 Bus error python run.py"],
    [/Windows ended/, "Process finished with exit code -1073741819 (0xC0000005)"],
    [/raised NotImplementedError$/, `${traceback("NotImplementedError")}\nSet a variable to see more.`],
    [/told to stop/, "INFO received SIGTERM\nERROR the handler failed"],
    [/raised EOFError/, `ERROR the training was cut short:\n${traceback("EOFError: no more")}`],
    [/status 3/, "##[error]Process completed with exit code 3."],
  ])("is %s", async (summary, log) => {
    expect(await reportOn(log)).toMatchObject({ findings: [], ending: { summary: expect.stringMatching(summary) } });
  });

  it("leads every view, once, in place of `no fault found`", async () => {
    const report = await reportOn(traceback("KeyError: 'labels'"));
    for (const view of [renderTerminal(report), renderMarkdown(report), renderHtml(report)]) {
      expect(view).toMatch(/failed.*the program raised KeyError/s);
      expect(view).not.toMatch(/no fault found/i);
    }
    expect(renderTerminal(report)).not.toContain("note:");
  });

  it("is read after any number of other errors", async () => {
    const others = Array.from(
      { length: 300 },
      (_, at) => `ValueError: ${"abcdefghijklmnopqrst"[at % 20]!.repeat(1 + at / 20)}`,
    );
    const { ending } = await reportOn(...others, traceback("KeyError: 'labels'"));
    expect(ending!.summary).toContain("KeyError");
  });

  it.each([
    `Exception ignored in: <function close>\n${traceback("OSError: closed")}`,
    "failed to find a cache\nloading\nloaded\nsaved\nbye",
    "INFO received SIGTERM\nINFO bye",
    "fatal: not a git repository (or any of the parent directories): .git\nSaving results",
    "totals: count_error_mean: 1.5",
    "max error: 0.001 on the GPU\n0 errors",
    "E0101 10:00:00.1 7 cuda_dnn.cc:9] Unable to register cuDNN factory: one has already been registered",
  ])("is nothing in %s", async (log) => {
    expect(await reportOn(log)).toEqual({ schema: 1, findings: [], notes: [] });
  });
});
