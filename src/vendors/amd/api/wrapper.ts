/** Drafts a CUDA-X function for scale-library-wrappers, the open-source layer that forwards them to ROCm. */
import { zip } from "es-toolkit/array";
import type { WrapperDraft } from "../../../model/api.js";
import { type CudaName, catalog, lookUp, symbolOf } from "./catalog.js";
import { canForward } from "./correspond.js";
import { type RocmLibrary, rocmLibraryOf } from "./libraries.js";
import { baseType, type Parameter, parseParameter } from "./prototypes.js";

/** How the project wraps one library. Its handles pair ROCm's with a stream that keeps both runtimes in order. */
interface Conventions {
  folder: string;
  /** The ROCm library that it links. It calls the roc* ones directly. */
  on: string;
  status: string;
  convertStatus?: string;
  handle?: { type: string; rocm: string; stream: string };
}

const handleOf = (type: string) => ({ type, rocm: "handle", stream: "stream" });
const CONVENTIONS: Record<string, Conventions> = {
  cuBLAS: { folder: "BLAS", on: "rocBLAS", status: "cublasStatus_t", handle: handleOf("cublasHandle_t") },
  cuBLASLt: { folder: "BLAS/lt", on: "hipBLASLt", status: "cublasStatus_t" },
  cuDNN: { folder: "DNN", on: "MIOpen", status: "cudnnStatus_t" },
  cuFFT: { folder: "FFT", on: "rocFFT", status: "cufftResult" },
  cuRAND: {
    folder: "RAND",
    on: "rocRAND",
    status: "curandStatus_t",
    handle: { type: "curandGenerator_t", rocm: "generator", stream: "str" },
  },
  cuSOLVER: {
    folder: "solver",
    on: "rocSOLVER",
    status: "cusolverStatus_t",
    convertStatus: "__redscale_cusolverStatus_t",
    handle: handleOf("cusolverDnHandle_t"),
  },
  cuSPARSE: {
    folder: "sparse",
    on: "rocSPARSE",
    status: "cusparseStatus_t",
    convertStatus: "__redscale_cusparseStatus_t",
    handle: handleOf("cusparseHandle_t"),
  },
};
const GUARD = "CudaRocmWrapper::HIPSynchronisedStream::EnqueueHipItems";
const LINE_WIDTH = 100;

/** cuSOLVER's callers provide a workspace, where rocSOLVER allocates its own. */
const WORKSPACE = /^(?:[lr]?work|workspace)$/i;
const CUDA_TYPE = /^(?:cu|__|lib)|Info_t$/;

/** A function and its equivalent, as their headers declare them. */
export interface Declared {
  /** The symbol that programs import. */
  name?: string;
  returns?: string;
  ours?: string[];
  theirs?: string[];
}

interface Subject extends Conventions, Declared {
  name: string;
  target: string;
  rocm: RocmLibrary;
}

/** An argument that is handed on, and the parameter that receives it. */
type Pair = [ours: Parameter, theirs: Parameter];

function call(start: string, items: string[], end: string): string {
  const margin = /^(?:\/\/)? */.exec(start)?.[0] ?? "";
  const line = start + items.join(", ") + end;
  return line.length <= LINE_WIDTH
    ? line
    : `${start}\n${items.map((item) => `${margin}    ${item}`).join(",\n")}${end}`;
}

/** Declared and never defined, so that the draft compiles alone and cannot be linked by mistake. */
function standIns({ rocm, status, convertStatus = "mapReturnCode", handle }: Subject, pairs: Pair[]): string[] {
  const aliases = new Map(pairs.map(([ours, theirs]) => [baseType(ours), baseType(theirs)]));
  const types = [...aliases].flatMap(([ours, theirs]) => {
    if (ours === theirs || !CUDA_TYPE.test(ours)) return [];
    if (ours !== handle?.type) return [`using ${ours} = ${theirs};`];
    return [
      "namespace CudaRocmWrapper { struct HIPSynchronisedStream { struct EnqueueHipItems; }; }",
      `struct ${GUARD} { HIPSynchronisedStream& stream; };`,
      `struct Handle { ${theirs} ${handle.rocm}; CudaRocmWrapper::HIPSynchronisedStream* ${handle.stream}; };`,
      `using ${ours} = Handle*;`,
    ];
  });
  return [
    "// Stand-ins for the project's own declarations, to check the call with `c++ -fsyntax-only`. Leave them out there.",
    "#define __HIP_PLATFORM_AMD__ 1",
    ...(rocm.name === "MIOpen" ? ["#define MIOPEN_BETA_API 1"] : []),
    `#include <${rocm.header}>`,
    ...types,
    `enum ${status} : int;`,
    "template <class Value> Value cuToRoc(Value);",
    `template <class Status> ${status} ${convertStatus}(Status);`,
  ];
}

function forwarder(subject: Subject, pairs: Pair[]): string[] {
  const { name, target, ours = [], status, convertStatus = "mapReturnCode", handle } = subject;
  const own = pairs.find(([parameter]) => baseType(parameter) === handle?.type)?.[0];
  const passed = pairs.map(([parameter]) => {
    if (parameter === own) return `${parameter.name}->${handle?.rocm}`;
    return CUDA_TYPE.test(baseType(parameter)) ? `cuToRoc(${parameter.name})` : parameter.name;
  });
  return [
    ...standIns(subject, pairs),
    "",
    call(`extern "C" ${status} ${name}(`, ours, ") {"),
    ...(pairs.length < ours.length ? ["    // rocSOLVER allocates its own workspace."] : []),
    ...(own ? [`    ${GUARD} guard{*${own.name}->${handle?.stream}};`] : []),
    call(`    return ${convertStatus}(${target}(`, passed, "));"),
    "}",
  ];
}

/** The arguments to hand on, or why they cannot simply be. */
function pairsOf({ name, target, on, handle, rocm, ...lists }: Subject): Pair[] | string {
  const model = rocmLibraryOf(target)?.name;
  if (on === "rocSOLVER" && name.endsWith("_bufferSize") && lookUp(name.replace("_bufferSize", ""))?.row?.roc)
    return "rocSOLVER allocates its own workspace: report a small size, and succeed";
  if (model?.startsWith("hip") && model !== on)
    return `the project links ${on}, not ${model}: do here what ${model}'s source does in ${target}`;
  if (lists.returns !== lists.status) return `${name} does not return ${lists.status}: convert what ${target} returns`;
  if (!lists.ours) return `copy the prototype of ${name} from CUDA's header, and hand its arguments to ${target}`;
  if (!lists.theirs) return `look ${target} up in <${rocm.header}>, and hand the arguments to it`;
  const theirs = lists.theirs.map(parseParameter);
  const ours = lists.ours.map(parseParameter).filter((each) => on !== "rocSOLVER" || !WORKSPACE.test(each.name));
  if (!canForward(ours, theirs)) return `${target} takes other arguments than ${name}: convert them`;
  const own = ours.find((parameter) => baseType(parameter) === handle?.type);
  const managesHandle = own && (own.type.includes("*") || /Destroy(?:Generator)?(?:_v2)?$|Stream(?:_v2)?$/.test(name));
  if (managesHandle) return `the project's handle holds a stream as well as ${rocm.name}'s handle: keep both in step`;
  return zip(ours, theirs);
}

function skeleton({ name, target, rocm, returns, ours = ["/* … */"], theirs }: Subject, todo: string): string[] {
  return [
    `#include <${rocm.header}>`,
    "",
    ...(theirs ? [call(`// ${target}(`, theirs, ")")] : []),
    call(`extern "C" ${returns} ${name}(`, ours, ") {"),
    `#error "${todo}"`,
    "}",
  ];
}

/** `installed` has the parameters that this machine's headers give, which outrank the table's. */
export function draftWrapper({ name, library, row }: CudaName, installed: Declared = {}): WrapperDraft | undefined {
  const [target, conventions] = [row?.roc ?? row?.hip, CONVENTIONS[library.name]];
  const rocm = conventions && rocmLibraryOf(conventions.on);
  if (!row || row.type || !target || !rocm) return undefined;
  const { parameters, credit } = catalog();
  const [takes, given] = [row.takes, row.theirs].map((list) => list?.map((at) => parameters[at] ?? ""));
  const { ours = takes, theirs = given, returns = row.returns ?? conventions.status } = installed;
  const subject = { ...conventions, name: installed.name ?? symbolOf(name), target, rocm, returns, ours, theirs };
  const pairs = pairsOf(subject);
  const lines = [
    `// ${subject.name} on ${rocm.name}: a draft for scale-library-wrappers, not yet run on a GPU.`,
    `// The pairing is from ${credit.names}.`,
    ...(row.wrapped ? [`// It is already in ${credit.wrappers}: prefer that definition.`] : []),
    "",
    ...(typeof pairs === "string" ? skeleton(subject, pairs) : forwarder(subject, pairs)),
  ];
  const complete = typeof pairs !== "string";
  return { folder: `redscale_wrappers/${conventions.folder}`, complete, text: `${lines.join("\n")}\n` };
}
