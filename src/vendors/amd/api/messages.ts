/** How compilers, linkers and loaders say that a name is missing. */
import type { LogLine, LogMatch } from "../../../logs/rule.js";
import { uniqueBy } from "../../../util/lists.js";
import { type CudaName, isSurelyCuda, lookUp } from "./catalog.js";
import type { Absence, Stage } from "./judge.js";

/** GCC's quotes follow the locale, and pastes mangle them further. */
const OPEN = `[\`'"‘“]?`;
const NAME = String.raw`(?:::)?(?<name>[A-Za-z_]\w+)`;
const CLOSE = `['"’”]?`;

const MESSAGES: [Stage, RegExp][] = (
  [
    // GNU ld and gold, lld, MSVC, nvlink, ptxas
    ["link", String.raw`undefined reference to (?:symbol )?${OPEN}${NAME}(?:@@?(?<from>lib[\w.-]+))?(?<mangled>\()?`],
    ["link", String.raw`(?:lld|mold|\bld)[\w.-]*: error: undefined (?:hidden )?symbol: ${NAME}(?<mangled>\()?`],
    ["link", `unresolved external symbol (?:__imp_)?${NAME}`],
    ["link", `Undefined reference to ${OPEN}${NAME}`],
    ["link", `Unresolved extern function ${OPEN}${NAME}`],
    // glibc's loader, new and old
    ["load", String.raw`undefined symbol: ${NAME}(?:, version (?<from>lib[\w.-]*\w))?`],
    ["load", String.raw`symbol ${NAME},? version \S+ not defined in file (?<from>lib[\w.-]*\w)`],
    // clang, GCC, nvcc, MSVC
    ["compile", `error: (?:use of undeclared identifier|unknown type name|call to undeclared function) ${OPEN}${NAME}`],
    ["compile", `error: implicit declaration of function ${OPEN}${NAME}`],
    [
      "compile",
      `error: ${OPEN}${NAME}${CLOSE} (?:was not declared|has not been declared|undeclared|does not name a type)`,
    ],
    ["compile", `error[^:]*: identifier ${OPEN}${NAME}${CLOSE} is undefined`],
    ["compile", `error[^:]*: the global scope has no ${OPEN}${NAME}`],
    ["compile", `error C(?:2065|3861): ${OPEN}${NAME}`],
  ] as const
).map(([stage, source]) => [stage, new RegExp(source)]);

export const MISSING_NAME_TRIGGERS = [
  "ndefined reference to",
  "undefined symbol: ",
  "undefined hidden symbol: ",
  "unresolved external symbol",
  "Unresolved extern function",
  "not defined in file",
  "undeclared",
  "unknown type name",
  "implicit declaration of",
  "was not declared",
  "has not been declared",
  "does not name a type",
  " is undefined",
  "the global scope has no",
  "identifier not found",
];

const SCALE = /redscale|spectralcompute|\/targets\/gfx\w+\/|\btargets\/gfx\w+\/bin|amdhsa-scale/;
const HIP = /\bhipcc\b|\/opt\/rocm[\w.-]*\/(?:llvm|lib\/llvm|hip)\/bin|\.hip:\d|-x hip\b/;
/** SCALE's nvcc is clang, and only it compiles a .cu file for an AMD GPU under the name nvcc. */
const FOR_AMD = /when compiling for gfx/;
const TOOLKIT_VERSION =
  /(?:\/cuda-|CUDA[\\/]+v|compilation tools, release |compiler identification is NVIDIA )(\d{1,2}\.\d)\b/g;

export interface Message {
  stage: Stage;
  name: string;
  from?: string;
  /** The reference has a C++ parameter list, which none of CUDA's C functions has. */
  mangled: boolean;
}

export function messageIn(text: string): Message | undefined {
  for (const [stage, pattern] of MESSAGES) {
    const { name, from, mangled } = pattern.exec(text)?.groups ?? {};
    if (name) return { stage, name, from, mangled: mangled !== undefined };
  }
  return undefined;
}

const OWNER = String.raw`${OPEN}(?:const |struct )*(?<owner>[\w:]+)${CLOSE}`;
const MEMBER = String.raw`${OPEN}(?<member>\w+)${CLOSE}`;
const MEMBER_MESSAGES = [
  `${OWNER}(?: \\{aka [^}]*\\})? has no member (?:named )?${MEMBER}`,
  `no member named ${MEMBER} in (?:namespace )?${OWNER}`,
  `${MEMBER}:? is not a member of ${OWNER}`,
].map((source) => new RegExp(` ${source}`));
const CUDA_NAMESPACE = /^(?:cub|thrust|nvcuda|cooperative_groups)(?:::|$)/;

/** A field or function that one of CUDA's own structs or namespaces lacks. */
export function missingMemberIn(text: string): { owner: string; member: string } | undefined {
  const { owner = "", member } = MEMBER_MESSAGES.map((pattern) => pattern.exec(text)?.groups).find(Boolean) ?? {};
  return member && (CUDA_NAMESPACE.test(owner) || lookUp(owner)?.row) ? { owner, member } : undefined;
}

export function toolchainIn(lines: LogLine[]): Absence["toolchain"] {
  const shows = (pattern: RegExp) => lines.some(({ text }) => pattern.test(text));
  if (shows(SCALE) || (shows(FOR_AMD) && shows(/\bnvcc\b/))) return "scale";
  return shows(HIP) ? "hip" : undefined;
}

function cudaNameIn({ name, from, mangled }: Message): CudaName | undefined {
  // The libraries' own internal symbols have no prefix, but their version names the library.
  const found = lookUp(name);
  if (found) return (mangled ? found.row : from || isSurelyCuda(found)) ? found : undefined;
  const owner = lookUp(`${/^lib(cublasLt|cublas|cudnn|cusparse|nvJitLink)/.exec(from ?? "")?.[1]}X`);
  return owner && { name, library: owner.library };
}

/** A build's errors for one library make one finding, at the first of their lines. Later lines give `undefined`. */
export function absenceAt({ line, before, after }: LogMatch): { absence: Absence; lines: LogLine[] } | undefined {
  const message = messageIn(line.text);
  const first = message && cudaNameIn(message);
  if (!message || !first) return undefined;
  const alike = (lines: LogLine[]) =>
    lines.flatMap((near) => {
      const other = messageIn(near.text);
      const found = other?.stage === message.stage ? cudaNameIn(other) : undefined;
      return found?.library.name === first.library.name ? [{ found, line: near }] : [];
    });
  if (alike(before).length > 0) return undefined;
  const others = uniqueBy(alike(after), ({ found }) => found.name).filter(({ found }) => found.name !== first.name);
  const around = [...before, line, ...after];
  const toolchain = toolchainIn(around);
  const versions = new Set(
    around.flatMap(({ text }) => [...text.matchAll(TOOLKIT_VERSION)].map(([, version]) => version)),
  );
  const notFound = new RegExp(`lib${first.library.link}\\.so[\\d.]*, needed by .* not found`);
  const absence: Absence = {
    stage: message.stage,
    names: [first, ...others.map(({ found }) => found)],
    toolchain,
    cudaVersion: versions.size === 1 && !toolchain ? [...versions][0] : undefined,
    wantedFrom: /DSO missing from command line/.test(after[0]?.text ?? "") ? undefined : message.from,
    libraryNotFound: before.some(({ text }) => notFound.test(text)),
  };
  return { absence, lines: [line, ...others.map((other) => other.line)] };
}
