/** Which compiler a piece of a log is from, and for which chip it was compiling. */
import type { Vendor } from "../../model/common.js";
import { baseName } from "../../util/paths.js";

const VENDORS: [Vendor, RegExp][] = [
  ["ascend", /bishengir|BiSheng|\bccec\b|backends[\\/]ascend|\bAscend\d{3}|\[ERROR\]\[Triton\]/],
  // Before NVIDIA, since SCALE and HIP borrow its words.
  ["amd", /amdgcn|AMDGPU|\bgfx\d{3}|-x"? "?hip\b|\/opt\/rocm|\bhipcc\b|backends[\\/]amd/],
  [
    "nvidia",
    /nvptx|NVPTX|\bsm_\d\d|\bnvcc\b|\bptxas\b|\bcicc\b|cuda:\d\d|backends[\\/]nvidia|llvm\.nvvm|\.cuh?\(\d+\): /,
  ],
];

export function vendorIn(text: string): Vendor {
  return VENDORS.find(([, pattern]) => pattern.test(text))?.[0] ?? "none";
}

/** SCALE's compiler calls itself clang, and its bugs are not LLVM's to fix. */
export function toolchainIn(text: string): "SCALE" | undefined {
  return /amdhsa-scale|redscale|\/opt\/scale\/|\/targets\/gfx\w+\/bin\b/.test(text) ? "SCALE" : undefined;
}

const BACK_ENDS: Record<string, Vendor> = { cuda: "nvidia", hip: "amd", npu: "ascend" };

/** Of a Triton target such as "cuda:90:32". */
export function vendorOfTarget(target: string): Vendor | undefined {
  return BACK_ENDS[/^(?:cuda|hip|npu)(?=:)/.exec(target)?.[0] ?? ""];
}

const TARGETS = [
  /\bgfx\d{3,4}[a-f]?\b/,
  /\bAscend\d{3}\w*/,
  /target ?= ?"?cuda:\d+/,
  /(?<=(?:arch|cpu|name|=)[= "]{0,8})sm_\d+[af]?/,
];

export function targetIn(text: string): string | undefined {
  const [target] = TARGETS.flatMap((pattern) => pattern.exec(text)?.[0] ?? []);
  return target?.replace(/.*cuda:/, "sm_");
}

const NAMES: [string, RegExp][] = [
  ["clang", /clang(?:\+\+)?(?:-[\d.]+)?(?:\.exe)?: (?:error|note)|clang version|frontend command failed/],
  [
    "gcc",
    /during \w+ pass: |cc1(?:plus)?\b|lto1|submit a full bug report|:\d+: internal compiler error|(?:gcc|g\+\+|c\+\+)[-\d]*: /,
  ],
  ["cudafe++", /\(\d+\): internal error: /],
  ["cicc", /Internal Compiler Error \(codegen\)/],
  ["ptxas", /ptxas fatal/],
  ["MSVC", /error C1001/],
];

export function compilerIn(text: string): { name: string; version?: string } | undefined {
  const stage = /'([\w+]+)' (?:died|core dumped)/.exec(text)?.[1];
  const program = /Program arguments: "?([^\s"]+)/.exec(text)?.[1];
  const started = program && baseName(program).replace(/(?<=clang)\+\+|-[\d.]+$|\.exe$/g, "");
  const known = NAMES.find(([, pattern]) => pattern.test(text))?.[0];
  const name = started || known || stage || (/LLVM|llvm|error in backend|UNREACHABLE/.test(text) ? "LLVM" : undefined);
  const version = /^(?:\w+ )?clang version \S+/m.exec(text)?.[0];
  return name === undefined ? undefined : { name, ...(version && { version }) };
}

const SOURCE = String.raw`[^\s:"'\[]+\.(?:c|cc|cpp|cxx|cu|hip|ii?|ll|ptx|mlir|[fF]90)`;
const COMPILED = [
  new RegExp(`-main-file-name"? "?(${SOURCE})`),
  new RegExp(`Program arguments: .*? (${SOURCE})(?= |$)`, "m"),
  // What make or ninja then says failed. The `Building` line before a crash may be another job's.
  /make(?:\[\d+\])?: \*\*\* \[(?:\S+:\d+: )?(\S+?)(?:(?<=\.c\w*|\.hip)\.o(?:bj)?)?\] /,
  /^FAILED: (?:\[code=\d+\] )?(\S+?)(?:(?<=\.c\w*|\.hip)\.o(?:bj)?)?(?: |$)/m,
];

/** The file that was being compiled or built. */
export function subjectIn(text: string): string | undefined {
  return COMPILED.flatMap((pattern) => pattern.exec(text)?.[1] ?? [])[0];
}
