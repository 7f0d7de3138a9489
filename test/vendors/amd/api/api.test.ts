import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { classifyApi, scanApi } from "../../../../src/api/api.js";
import { catalog, lookUp } from "../../../../src/vendors/amd/api/catalog.js";
import { draftWrapper } from "../../../../src/vendors/amd/api/wrapper.js";
import { explainJson, faultscene, scratch } from "../../../support/cli.js";
import { describeWith, tool } from "../../../support/needs.js";
import { findingsOf, output } from "../support.js";

const bare = { env: {}, root: scratch() };
const entryOf = (name: string) => classifyApi([name], bare).entries[0]!;
const undefinedReference = (name: string) => `main.cpp:(.text+0x1a): undefined reference to \`${name}'`;
const SCALE_LINE = "/opt/scale/targets/gfx1100/bin/nvcc -c repro.cu";

function treeOf(files: Record<string, string | Buffer>) {
  const root = scratch();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

describe("a source tree", () => {
  const tree = treeOf({
    "src/solve.cu": `#include "cudaHelpers.h"
      // cudaFreeAsync(p) is only a comment
      void cudaMemcpyRows(float* rows);
      int solve(Plan plan) {
        cudaError_t cudaStatus = cudaMalloc(&rows, sizeof(char) * '"'), other = cudaMalloc(&more, 8);
        puts("cudaMemset failed"), plan.cudaFree(), cudaMemcpyRows(rows);
      #if CUDA_VERSION
        cublasSsyrkx(handle);
      #endif
        cudaMemcpyFutureAsync(rows);
        return ncclAllReduce(rows);
      }`,
    "include/vendor.h":
      "#define cudaHostAlloc hipHostMalloc\n#define SET_POOL cudaDeviceSetMemPool\nconst char* cudaGetErrorName(int);",
    "windows.cpp": Buffer.from("\ufeffint main() {\r\n  cufftXtExec(plan);\r\n}", "utf16le"),
    ".venv/torch.h": "cudaGraphLaunch(graph);",
    "notes.txt": "cudaGraphLaunch(graph);",
  });

  test("gives the functions that it uses, and where", () => {
    const { entries, sources } = scanApi(tree, bare);
    expect(sources).toEqual({ path: tree, files: 3 });
    expect(
      entries.map(({ name, uses }) => `${name} ${relative(tree, uses!.file)}:${uses!.line} ${uses!.count}`),
    ).toEqual([
      "cublasSsyrkx src/solve.cu:8 1",
      "cudaDeviceSetMemPool include/vendor.h:2 1",
      "cudaMalloc src/solve.cu:5 2",
      "cudaMemcpyFutureAsync src/solve.cu:10 1",
      "cufftXtExec windows.cpp:2 1",
      "ncclAllReduce src/solve.cu:11 1",
    ]);
  });

  test("shows the gaps", () => {
    const { stdout } = faultscene(["api", "--scan", "."], { cwd: tree, env: { PATH: process.env.PATH } });
    expect(stdout).toMatch(
      /cudaDeviceSetMemPool +hipDeviceSetMemPool +missing from SCALE's API list +include.vendor.h:2/,
    );
  });

  test("is refused when it holds no source", () => {
    expect(() => scanApi(treeOf({ "a.py": "" }), bare)).toThrow("holds no C, C++, CUDA or HIP source");
  });
});

describe("names", () => {
  test.each([
    ["cudaGraphExecUpdate", "runtime", ["hipGraphExecUpdate"]],
    ["cuMemAlloc_v2", "driver", ["hipMalloc"]],
    ["cuLaunchKernel_ptsz", "driver", ["hipModuleLaunchKernel"]],
    ["cuTensorMapEncodeTiled", "driver", []],
    ["`cublasSgemm_v2'", "library", ["rocblas_sgemm", "hipblasSgemm"]],
    ["cusparseCreateCsr", "library", ["rocsparse_create_csr_descr", "hipsparseCreateCsr"]],
    ["cusolverDnSetStream", "library", ["rocblas_set_stream", "hipsolverSetStream"]],
    ["cufftPlan1d", "library", ["hipfftPlan1d"]],
    ["cufftXtExec", "library", ["hipfftXtExec"]],
    ["cusolverDnSgetrf", "library", ["rocsolver_sgetrf", "hipsolverDnSgetrf"]],
    ["cublasXtSgemm", "library", []],
    ["cublasMadeUp", "library", []],
    ["constructor", "unknown", []],
  ])("%s is %s, with %j in ROCm", (name, kind, equivalents) => {
    const entry = entryOf(name);
    expect([entry.kind, entry.equivalents.map((each) => each.name)]).toEqual([kind, equivalents]);
    expect(entry.wrapper !== undefined).toBe(kind === "library" && equivalents.length > 0);
    expect(entry.report !== undefined).toBe(kind !== "unknown");
  });

  test("a wrapper is left for a person where the arguments differ, or the handle is made", () => {
    for (const name of ["cublasGemmEx", "cusparseCreate", "cusolverDnSgeqrf"]) {
      expect(entryOf(name).wrapper).toMatchObject({ complete: false, text: expect.stringContaining("#error") });
    }
  });

  test("a wrapper defines the symbol that programs import", () => {
    expect(entryOf("cublasSgemm").wrapper?.text).toMatch(
      /extern "C" cublasStatus_t cublasSgemm_v2\(.*rocblas_sgemm\(/s,
    );
  });

  test("a prototype is that of today's header, not of an overload for old code", () => {
    expect(entryOf("cublasGemmEx").wrapper?.text).toContain("cublasComputeType_t computeType");
  });

  test.each([
    ["cublasSgemm", true],
    ["cusolverDnZgetrf", true],
    ["cusparseSpMV", true],
    ["cublasSsyrkx", false],
    ["cusparseSgemvi", false],
    ["cufftPlan1d", false],
    ["cudaMalloc", undefined],
  ])("whether SCALE's wrapper project has %s: %s", (name, wrapped) => {
    expect(entryOf(name).wrapped).toBe(wrapped);
  });

  test.each([
    [
      "cusolverDnSpotrf",
      true,
      /<rocsolver.rocsolver.h>.*rocsolver_spotrf\(\s*handle->handle, cuToRoc\(uplo\), n, A, lda, devInfo\)/s,
    ],
    ["cusolverDnSpotrf_bufferSize", false, /#error "rocSOLVER allocates its own workspace/],
    ["cufftXtExec", false, /<rocfft.rocfft.h>.*#error "the project links rocFFT, not hipFFT/s],
  ])("%s is drafted on the library that the project links", (name, complete, text) => {
    const wrapper = entryOf(name).wrapper;
    expect({ ...wrapper, text: wrapper?.text.replaceAll(/\n {8}/g, " ") }).toMatchObject({
      complete,
      text: expect.stringMatching(text),
    });
  });

  test("NCCL has RCCL, which needs no wrapper", async () => {
    expect(entryOf("ncclAllReduce").equivalents).toEqual([{ name: "ncclAllReduce", library: "RCCL" }]);
    expect(entryOf("ncclAllReduce").wrapper).toBeUndefined();
    for (const name of ["ncclAllReduce", "ncclGetUniqueId"]) {
      const [finding] = await findingsOf("/opt/rocm/bin/hipcc a.cpp", undefinedReference(name));
      expect(finding!.cause?.kind).not.toBe("not-ported");
      expect(finding!.advice).toEqual(["Add `-lrccl` after the object files."]);
    }
  });

  test("installed headers outrank the tables, and know newer functions", () => {
    const root = treeOf({
      "usr/local/cuda/include/cublas_api.h": `/* cublasStatus_t cublasSnew(void); */
        CUBLAS_DEPRECATED_HINT("no") cublasStatus_t CUBLASWINAPI
        cublasSnew_v2(cublasHandle_t handle,\r\n  const float *x /* host or device */);
        cublasStatus_t cublasSsyrkx(cublasHandle_t handle, int64_t changed);
        static inline cublasStatus_t cublasSsyrkx(int old) { return cublasSsyrkx(0, old); }`,
      "opt/rocm/include/rocblas/internal/functions.h":
        "ROCBLAS_EXPORT rocblas_status rocblas_snew(rocblas_handle handle, const float* x);",
    });
    const { entries, notes } = classifyApi(["cublasSnew", "cublasSsyrkx"], { env: {}, root });
    expect(entries).toMatchObject([
      {
        listed: false,
        prototype: { text: "cublasStatus_t cublasSnew_v2(cublasHandle_t handle, const float* x)" },
        equivalents: [{ name: "rocblas_snew" }],
        wrapper: { complete: true, text: expect.stringContaining("cublasSnew_v2(") },
      },
      { wrapper: { complete: false, text: expect.stringContaining("int64_t changed") } },
    ]);
    expect(notes).toHaveLength(1);
  });

  test("no wrapper defines a name that the tables lack", () => {
    for (const name of Object.keys(catalog().names)) {
      const found = lookUp(name);
      const defined = found && /extern "C" \w+ (\w+)\(/.exec(draftWrapper(found)?.text ?? "")?.[1];
      if (defined) expect(catalog().names[defined], name).toBeDefined();
    }
  });

  test.each([
    ["cudaMaloc", "cudaMaloc may be newer than the tables, or a slip for cudaMalloc."],
    ["cudamalloc", "cudamalloc may be a slip for cudaMalloc."],
    ["cudaFreee", "cudaFreee may be newer than the tables, or a slip for cudaFree."],
    ["cublasMadeUp", "cublasMadeUp may be newer than the tables, or misspelt."],
    ["nvjpegDecode", "The tables do not cover nvJPEG, so ROCm may have equivalents that are not shown."],
  ])("says why %s is not listed", (name, note) => {
    expect(classifyApi([name], bare).notes[0]).toBe(note);
  });

  test("a constant is not said to lack an equivalent", () => {
    expect(faultscene(["api", "CUDA_SUCCESS"]).stdout).toMatch(/in ROCm +not kept for constants/);
  });

  test("--out keeps a draft that is already there", () => {
    const folder = scratch();
    writeFileSync(join(folder, "cusparseSgthr.md"), "mine");
    expect(faultscene(["api", "cusparseSgthr", "--out", folder])).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("left as it is"),
    });
    expect(readFileSync(join(folder, "cusparseSgthr.md"), "utf8")).toBe("mine");
    expect(readFileSync(join(folder, "cusparseSgthr.cpp"), "utf8")).toContain("rocsparse_sgthr(");
  });

  test.each([[[]], [["../x"]], [["--scan", "package.json"]], [["--scan", "nowhere"]]])("api %j is refused", (args) => {
    expect(faultscene(["api", ...args])).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.not.stringContaining("internal"),
    });
  });
});

describe("errors in a log", () => {
  test.each([
    [[undefinedReference("cublasCreate_v2")], "missing-library"],
    [["ld.lld: error: undefined symbol: cuInit"], "missing-library"],
    [["a.obj : error LNK2019: unresolved external symbol cudaMalloc referenced in function main"], "missing-library"],
    [["a.cpp:3:5: error: ‘cudaMalloc’ was not declared in this scope"], "missing-header"],
    [
      ["/usr/bin/ld: libcublas.so: undefined reference to `cublasLtGetStatusString@libcublasLt.so.11'"],
      "version-mismatch",
    ],
    [
      ["ImportError: libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12"],
      "version-mismatch",
    ],
    [
      [
        "OSError: libcublas.so.11: symbol free_gemm_select version libcublasLt.so.11 not defined in file libcublasLt.so.11 with link time reference",
      ],
      "version-mismatch",
    ],
    [
      ["/usr/local/cuda-11.0/bin/nvcc -c a.cu", 'a.cu(4): error: identifier "cudaMallocAsync" is undefined'],
      "version-mismatch",
    ],
    [
      ["/usr/local/cuda-12.1/bin/nvcc -c a.cu", 'a.cu(4): error: identifier "cudaBindTexture" is undefined'],
      "version-mismatch",
    ],
    [["/opt/rocm/bin/hipcc a.cpp", "a.cpp:1:1: error: use of undeclared identifier 'cudaMalloc'"], "not-ported"],
    [[SCALE_LINE, "repro.cu:6:3: error: use of undeclared identifier 'cudaDeviceSetMemPool'"], "api-gap"],
    [[SCALE_LINE, "repro.cu:6:3: error: use of undeclared identifier 'cublasSsyrkx'"], undefined],
    [[undefinedReference("cudaGraphExecUpdate")], undefined],
    [['a.cu(45): error: class "cudaDeviceProp" has no member "clockRate"'], undefined],
    [["a.cpp:134:27: error: ‘struct cudaDeviceProp’ has no member named ‘clockRate’"], undefined],
    [['a.cu(45): error: namespace "cub" has no member "Max"'], undefined],
    [
      [
        "Cuda compilation tools, release 11.2, V11.2.152",
        'a.cu(1): error: identifier "cublasGetStatusString" is undefined',
      ],
      "version-mismatch",
    ],
    [['a.cu(9): error: identifier "__hfma2" is undefined'], undefined],
    [[SCALE_LINE, "a.cu:1:10: fatal error: 'cuda/pipeline' file not found"], undefined],
  ])("%j has the cause %s", async (lines, kind) => {
    const findings = await findingsOf(...lines);
    expect(findings.map(({ category, cause }) => [category, cause?.kind])).toEqual([["missing-api", kind]]);
  });

  test.each([
    undefinedReference("cudaRenderScene(float*, int)"),
    undefinedReference("cuda_init"),
    undefinedReference("__gxx_personality_v0"),
    "a.cu:3:5: error: use of undeclared identifier 'cudaStatus'",
    "a.cu:3:5: error: use of undeclared identifier 'cudaStream1'",
  ])("the program's own name is no missing API: %s", async (line) => {
    expect((await findingsOf(line)).filter(({ category }) => category === "missing-api")).toEqual([]);
  });

  test("a hint is not taken for the missing name, and the drafts come with the finding", async () => {
    const [finding] = await findingsOf(
      SCALE_LINE,
      "r.cu:6:3: error: use of undeclared identifier 'cusolverDnSgebrd_bufferSize'; did you mean 'cusolverDnSgesvd_bufferSize'?",
    );
    expect(finding!.tables!.map(({ title }) => title)).toEqual([
      "Draft report for SCALE",
      "Draft wrapper for cusolverDnSgebrd_bufferSize",
    ]);
  });

  test("a hundred errors of one library are one finding", async () => {
    const names = Object.keys(catalog().names).filter((name) => /^cusparse[SD][a-z]/.test(name));
    expect(await findingsOf(...names.slice(0, 100).map(undefinedReference))).toHaveLength(1);
  });
});

describeWith({ gcc: tool("gcc") }, "real builds", ({ gcc }) => {
  const NAMES = { cudart: "cudaGraphExecUpdate", cuda: "cuMemCreate", cublas: "cublasSsyrkx" };

  /** A program that calls the three functions, and stand-in libraries that have them or not. */
  function project(libraries: { exporting: boolean; scale?: boolean }) {
    const folder = scratch();
    const lib = join(folder, "targets/gfx1100/lib");
    mkdirSync(lib, { recursive: true });
    const names = Object.values(NAMES);
    writeFileSync(
      join(folder, "main.c"),
      `int ${names.map((name) => `${name}(void)`)};\nint main(void) { return ${names.map((name) => `${name}()`).join(" + ")}; }\n`,
    );
    for (const [stem, name] of [...Object.entries(NAMES), ...(libraries.scale ? [["redscale", "cudaMalloc"]] : [])]) {
      writeFileSync(join(folder, "lib.c"), `int ${libraries.exporting ? name : "other"}(void) { return 0; }\n`);
      output(gcc, "-shared", "-fPIC", join(folder, "lib.c"), "-o", join(lib, `lib${stem}.so`));
    }
    return { folder, lib, env: { ...process.env, LD_LIBRARY_PATH: lib, LIBRARY_PATH: lib } };
  }

  const LINKS = ["-lcudart", "-lcuda", "-lcublas"];
  test.each([
    ["missing-library", "nvidia", { exporting: true }, ["main.c"]],
    ["link-order", "nvidia", { exporting: true }, ["-Wl,--as-needed", ...LINKS, "main.c"]],
    ["version-mismatch", "nvidia", { exporting: false }, ["main.c", ...LINKS]],
    ["api-gap", "amd", { exporting: false, scale: true }, ["main.c", ...LINKS]],
  ])("a failed link under run is classified: %s", (kind, vendor, libraries, args) => {
    const { folder, env } = project(libraries);
    const done = faultscene(["run", "--out", "scenes", "--", gcc, ...args], { cwd: folder, env });
    expect(done.status).toBe(1);
    expect(done.stderr).toContain("the linker found no definition of cublasSsyrkx (cuBLAS)");
    expect(readdirSync(join(folder, "scenes"))).toHaveLength(1);
    const { findings } = explainJson(join(folder, "scenes"));
    expect(
      findings.map((finding) => [
        /\((.*)\)/.exec(finding.summary)![1],
        finding.category,
        finding.vendor,
        finding.cause?.kind,
      ]),
    ).toEqual(["CUDA Runtime", "CUDA Driver", "cuBLAS"].map((library) => [library, "missing-api", vendor, kind]));
    for (const { suspects } of findings) expect(suspects).toEqual([]);
  });

  test("--scan reads a static library, and refuses one that is cut short", () => {
    const { folder } = project({ exporting: true });
    const [main, own, library] = ["main.o", "own.o", "libapp.a"].map((name) => join(folder, name));
    writeFileSync(join(folder, "own.c"), "int cuMemCreate(void) { return 0; }\n");
    output(gcc, "-c", join(folder, "main.c"), "-o", main);
    output(gcc, "-c", join(folder, "own.c"), "-o", own);
    output("ar", "rcs", library, own, main);
    expect(scanApi(library, bare).entries.map(({ name }) => name)).toEqual(["cublasSsyrkx", "cudaGraphExecUpdate"]);
    const whole = readFileSync(library);
    for (const size of [9, 70, whole.length - 100]) {
      writeFileSync(library, whole.subarray(0, size));
      expect(() => scanApi(library, bare)).toThrow("cut short");
    }
  });

  test("--scan lists a program's imports, and what the libraries in use lack", () => {
    const [built, later] = [project({ exporting: true }), project({ exporting: false, scale: true })];
    const program = join(built.folder, "app");
    output(gcc, join(built.folder, "main.c"), `-L${built.lib}`, ...LINKS, "-o", program);
    const { entries } = JSON.parse(faultscene(["api", "--scan", program, "--json"], { env: later.env }).stdout);
    expect(entries.map(({ name, kind, cause }: any) => [name, kind, cause.kind])).toEqual([
      ["cuMemCreate", "driver", "api-gap"],
      ["cublasSsyrkx", "library", "api-gap"],
      ["cudaGraphExecUpdate", "runtime", "api-gap"],
    ]);
    expect(faultscene(["api", "--scan", program], { env: later.env }).stdout).toContain(
      "3 CUDA functions, with 3 known gaps",
    );

    const done = faultscene(["run", "--out", "scenes", "--", program], { cwd: later.folder, env: later.env });
    expect(done.status).toBe(127);
    expect(explainJson(join(later.folder, "scenes")).findings).toMatchObject([
      { summary: expect.stringContaining("the loader"), cause: { kind: "api-gap" } },
    ]);
  });
});
