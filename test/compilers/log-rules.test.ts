import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findingIn } from "../../src/compilers/capture/capture.js";
import { lastPassIn } from "../../src/compilers/triton/pass-dumps.js";
import { whatWouldFit } from "../../src/compilers/triton/tiling.js";
import { fixture } from "../support/cli.js";
import { findingsIn } from "./support.js";

const printed = (name: string) => readFileSync(fixture("compilers", name, "stderr.txt"), "utf8");
const [ATOMIC, DIVIDE, LAMBDA] = ["nvptx-acquire-load", "hip-int128-divide", "sema-lambda-pack"].map(printed) as [
  string,
  string,
  string,
];

const TRACEBACK = `Traceback (most recent call last):
  File "/srv/app/model.py", line 88, in forward
    softmax_rows[grid](x, out, BLOCK_SIZE=16384)
  File "/env/site-packages/triton/runtime/jit.py", line 330, in <lambda>
    return lambda *args, **kwargs: self.run(grid=grid, warmup=False, *args, **kwargs)
  File "/env/site-packages/triton/compiler/compiler.py", line 310, in compile
    raise failure
`;

const ascendError = (stage: string, body: string) => `${TRACEBACK}triton.compiler.errors.MLIRCompilationError:
///------------------[ERROR][Triton][BEG]------------------
[${stage}] encounters error:
${body}

///------------------[ERROR][Triton][END]------------------
`;

describe("a crash in a log", () => {
  test("names the pass, the operation and the kernel", () => {
    expect(findingsIn(ATOMIC)).toMatchObject([
      {
        category: "compiler-crash",
        vendor: "nvidia",
        kernel: { name: "quillmarsh::price_hidden_skew" },
        compiler: { name: "clang", pass: "NVPTX DAG->DAG Pattern Instruction Selection", operation: "AtomicLoad" },
      },
    ]);
  });

  test("in the front end gives the line that was being instantiated", () => {
    const finding = findingIn(LAMBDA);
    expect(finding?.summary).toBe("clang crashed: segmentation fault in clang::TemplateArgument::isPackExpansion");
    expect(finding?.stack?.map(({ line }) => line)).toEqual([64, 61, 73]);
  });

  test("keeps its signature across addresses, names, prefixes and line ends", () => {
    const elsewhere = LAMBDA.replace(/0x0000[0-9a-f]{6}/g, "0x00007fffff")
      .replaceAll("harrowgate", "other")
      .replace(/^/gm, "2026-01-02T03:04:05.0Z ")
      .replaceAll("\n", "\r\n");
    expect(findingIn(elsewhere)?.signature).toBe(findingIn(LAMBDA)?.signature);
  });

  test("is one finding however often it is printed, and apart from other crashes", () => {
    const findings = findingsIn([ATOMIC, DIVIDE, ATOMIC, LAMBDA].join("[ 40%] Building CXX object a.o\n"));
    expect(findings.map(({ vendor }) => vendor)).toEqual(["nvidia", "amd", "none"]);
  });

  test("claims no place from a stack whose top was cut off", () => {
    expect(findingIn(LAMBDA.replace(/^ #\d .*\n/gm, ""))?.summary).toBe("clang crashed: segmentation fault");
  });

  test("is read whole when a terminal has wrapped it", () => {
    const log = `during RTL pass: expand
/home/someone/projects/solver/src/kernels/stencil_sweep.cpp: In function ‘void sweep_forward(float*, int)’:
/home/someone/projects/solver/src/kernels/stencil_sweep.cpp:41:9: internal compiler error: in emit_move_insn, at expr.cc:4010
Please submit a full bug report, with preprocessed source.
`;
    const finding = findingIn(log.replace(/.{100}(?=.)/g, "$&\n"));
    expect(finding?.signature).toBe(findingIn(log)?.signature);
    expect(finding).toMatchObject({ compiler: { name: "gcc", pass: "expand" }, stack: [{ line: 41 }] });
  });

  test("cut or shuffled anywhere, never stops the reader", () => {
    const lines = [ATOMIC, LAMBDA, ascendError("MLIRCompile", "PassManager::run failed")].join("").split("\n");
    fc.assert(
      fc.property(fc.shuffledSubarray(lines), (some) => {
        expect(findingIn(some.join("\n"))?.summary ?? "none").not.toMatch(/undefined|NaN|^$/);
      }),
    );
  });
});

test.each([
  [
    "nvcc error   : 'ptxas' died due to signal 11 (Invalid memory reference)",
    "compiler-crash",
    "ptxas crashed: segmentation fault",
  ],
  [
    "Segmentation fault\nmake[2]: *** [CMakeFiles/a.dir/build.make:77: CMakeFiles/a.dir/k.cu.o] Error 139",
    "compiler-crash",
    "CUDA compiler",
  ],
  [
    'k.cu(12): internal error: assertion failed at: "il.c", line 100\n1 catastrophic error detected in the compilation of "k.cu".',
    "compiler-crash",
    "cudafe++",
  ],
  ["error: failed to legalize operation 'tt.load' that was explicitly marked illegal", "compiler-crash", "tt.load"],
  ["nvcc error   : 'cicc' died due to signal 9 (Kill signal)", "out-of-memory", "cicc was killed"],
  ["c++: fatal error: Killed signal terminated program cc1plus", "out-of-memory", "gcc was killed"],
  ["ptxas fatal   : Value 'sm_121a' is not defined for option 'gpu-name'", "compile-error", "sm_121a"],
  ["ptxas a.ptx, line 5; fatal   : Unsupported .version 8.7; current version is '8.4'", "install", "8.7"],
  [
    "ptxas a.ptx, line 9; fatal : Unsupported .version\nptxas fatal : Ptx assembly aborted due to errors",
    "install",
    "Unsupported",
  ],
  ["k.cu(41): error: expression must have a constant value", "compile-error", "constant value"],
  [
    "k.h:9:7: error: reference to __host__ function 'f'\n1 error generated when compiling for gfx1100.",
    "compile-error",
    "__host__",
  ],
  [
    "error: k.py:21:0: stack frame size (277288) exceeds limit (262136) in function 'attend'",
    "compile-error",
    "`attend`",
  ],
  ["nvcc fatal   : Unsupported gpu architecture 'compute_120'", "compile-error", "compute_120"],
  [
    "ptxas error   : Entry function '_Z3bigPf' uses too much shared data (0x13880 bytes, 0xc000 max)",
    "compile-error",
    "`big` declares 80000 bytes",
  ],
  ["k.hip:3:17: error: local memory (81920) exceeds limit (65536) in function '_Z3bigPf'", "compile-error", "81920"],
])("%s", (log, category, words) => {
  expect(findingIn(log)).toMatchObject({ category, summary: expect.stringContaining(words) });
});

test.each([
  "server: net.c:88: accept_one: Assertion `fd >= 0' failed.",
  "main.cpp:3:1: error: expected ';' after class",
  "clang: error: linker command failed with exit code 1 (use -v to see invocation)",
  "clang: error: unable to execute command: No such file or directory",
  "g++: fatal error: Terminated signal terminated program cc1plus",
  "LLVM ERROR: IO failure on output stream: No space left on device",
  '    raise RuntimeError("PassManager::run failed")',
  "Autotuning failed with out of resource: shared memory, Required: 131072, Hardware limit: 65536.",
])("no compiler's fault: %s", (log) => {
  expect(findingIn(log)).toBeUndefined();
});

describe("Triton", () => {
  test("an operation that stays illegal and its pipeline are one finding, whatever the file is called", () => {
    const log = `<traced>.4:12:9: error: failed to legalize operation 'arith.constant'
<unknown>:0: error: Failures have been detected while processing an MLIR pass pipeline
<unknown>:0: note: Pipeline failed while executing [\`ConvertToSPIRV\` on 'builtin.module' operation]: reproducer generated at \`a.mlir\`
`;
    const findings = findingsIn(log);
    expect(findings).toMatchObject([{ compiler: { pass: "ConvertToSPIRV", operation: "arith.constant" } }]);
    expect(findings[0].advice.join()).not.toMatch(/num_stages|printed on stderr/);
  });

  test("an assertion in a pass and its pipeline are one finding", () => {
    const log = `python: /project/lib/Dialect/TritonGPU/Transforms/Coalesce.cpp:40: void run(): Assertion \`order.size() == rank' failed.
module {
  tt.func public @softmax_rows(%arg0: !tt.ptr<f32>) {
${"    %0 = tt.get_program_id x : i32\n".repeat(900)}  }
}
/srv/app/kernels.py:20:0: error: A signal was caught while processing the MLIR module
/srv/app/kernels.py:20:0: note: Pipeline failed while executing [\`TritonGPUCoalesce\` on 'builtin.module' operation]: reproducer generated at \`std::errs\`
${TRACEBACK}RuntimeError: PassManager::run failed
`;
    expect(findingsIn(log)).toMatchObject([
      {
        summary: expect.stringContaining("order.size() == rank"),
        compiler: { name: "Triton", pass: "TritonGPUCoalesce" },
        kernel: { name: "softmax_rows" },
        process: { stack: [{ file: "/srv/app/model.py", line: 88 }] },
      },
    ]);
  });

  test("an overflow of Ascend's unified buffer gives the block size that would fit", () => {
    const body = `loc("/tmp/a/kernel.ttadapter.mlir":1:1): error: Failed to run BiShengHIR pipeline
loc("/tmp/a/kernel.ttadapter.mlir":2:3): error: ub overflow, requires 4194304 bits while 1572864 bits avaliable!`;
    const [finding, ...others] = findingsIn(ascendError("ConvertLinalgRToBinary", body));
    expect(others).toEqual([]);
    expect(finding).toMatchObject({ category: "compile-error", vendor: "ascend", kernel: { name: "softmax_rows" } });
    expect(finding?.advice[0]).toContain("BLOCK_SIZE=4096 (now 16384)");
  });

  test("a failed pass on Ascend gives the operation and the Python lines", () => {
    const diagnostic = `loc(callsite("/srv/app/kernels.py":7:11 at "/srv/app/kernels.py":31:4)): error: failed to legalize operation 'tt.scan' that was explicitly marked illegal\n`;
    expect(findingsIn(diagnostic + ascendError("ConvertTritonIRToLinalgIR", "PassManager::run failed"))).toMatchObject([
      {
        category: "compiler-crash",
        compiler: { name: "Triton-Ascend", pass: "ConvertTritonIRToLinalgIR", operation: "tt.scan" },
        stack: [{ line: 7 }, { line: 31 }],
      },
    ]);
  });

  // On an H100 these sizes needed 524288 bytes, and both settings that are advised fitted.
  test("a product's tiles shrink along K, or by stages", () => {
    const settings = { BLOCK_M: 128, BLOCK_N: 128, BLOCK_K: 256, num_stages: 4 };
    expect(whatWouldFit({ required: 524288, available: 232448, settings })).toEqual([
      expect.stringMatching(/^BLOCK_K=64 \(now 256\) should fit/),
      expect.stringContaining("num_stages=1 (now 4)"),
    ]);
  });

  test("the dumps give the IR before the pass that failed, not before a later one", () => {
    const dump = (header: string, body: string) =>
      `// -----// IR Dump ${header} (flag) //----- //\nmodule {\n  ${body}\n}\n`;
    const dumps = dump("Before Inliner", "a") + dump("Before Coalesce", "b") + dump("After Coalesce Failed", "c");
    expect(lastPassIn(dumps)).toEqual({ pass: "Coalesce", before: "module {\n  b\n}\n", failed: true });
  });
});
