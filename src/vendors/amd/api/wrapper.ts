/** Drafts a CUDA-X function for scale-library-wrappers, the open-source layer that forwards them to ROCm. */
import type { WrapperDraft } from "../../../model/api.js";
import { type CudaName, catalog } from "./catalog.js";
import { type RocmLibrary, rocmLibraryOf } from "./libraries.js";
import { baseType, type Parameter, parseParameter } from "./parameters.js";

/** How the project wraps one library. Its handles pair ROCm's with a stream that keeps both runtimes in order. */
interface Conventions {
  folder?: string;
  status: string;
  convertStatus?: string;
  handle?: { type: string; rocm: string; stream: string };
}

const handleOf = (type: string) => ({ type, rocm: "handle", stream: "stream" });
const CONVENTIONS: Record<string, Conventions> = {
  cuBLAS: { folder: "BLAS", status: "cublasStatus_t", handle: handleOf("cublasHandle_t") },
  cuBLASLt: { folder: "BLAS/lt", status: "cublasStatus_t" },
  cuDNN: { folder: "DNN", status: "cudnnStatus_t" },
  cuFFT: { folder: "FFT", status: "cufftResult" },
  cuRAND: {
    folder: "RAND",
    status: "curandStatus_t",
    handle: { type: "curandGenerator_t", rocm: "generator", stream: "str" },
  },
  cuSOLVER: {
    folder: "solver",
    status: "cusolverStatus_t",
    convertStatus: "__redscale_cusolverStatus_t",
    handle: handleOf("cusolverDnHandle_t"),
  },
  cuSPARSE: {
    folder: "sparse",
    status: "cusparseStatus_t",
    convertStatus: "__redscale_cusparseStatus_t",
    handle: handleOf("cusparseHandle_t"),
  },
};
const GUARD = "CudaRocmWrapper::HIPSynchronisedStream::EnqueueHipItems";
const LINE_WIDTH = 100;

interface Subject extends Conventions {
  name: string;
  target: string;
  rocm: RocmLibrary;
  declared: string[];
}

function call(start: string, items: string[], end: string): string {
  const margin = /^(?:\/\/)? */.exec(start)?.[0] ?? "";
  const line = start + items.join(", ") + end;
  return line.length <= LINE_WIDTH
    ? line
    : `${start}\n${items.map((item) => `${margin}    ${item}`).join(",\n")}${end}`;
}

function rocmType({ rocm }: Subject, parameter: Parameter): string | undefined {
  return catalog().types[rocm.name]?.[baseType(parameter)];
}

/** Declared and never defined, so that the draft compiles alone and cannot be linked by mistake. */
function standIns(subject: Subject, parameters: Parameter[]): string[] {
  const { rocm, status, convertStatus = "mapReturnCode", handle } = subject;
  const types = parameters.flatMap((parameter) => {
    const [ours, theirs] = [baseType(parameter), rocmType(subject, parameter)];
    if (!theirs || theirs === ours) return [];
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
    `#include <${rocm.header}>`,
    ...new Set(types),
    `enum ${status} : int;`,
    "template <class Value> Value cuToRoc(Value);",
    `template <class Status> ${status} ${convertStatus}(Status);`,
  ];
}

function forwarder(subject: Subject, parameters: Parameter[]): string[] {
  const { name, target, declared, status, convertStatus = "mapReturnCode", handle } = subject;
  const own = parameters.find((parameter) => baseType(parameter) === handle?.type);
  const passed = parameters.map((parameter) => {
    if (parameter === own) return `${parameter.name}->${handle?.rocm}`;
    return rocmType(subject, parameter) ? `cuToRoc(${parameter.name})` : parameter.name;
  });
  return [
    ...standIns(subject, parameters),
    "",
    call(`extern "C" ${status} ${name}(`, declared, ") {"),
    ...(own ? [`    ${GUARD} guard{*${own.name}->${handle?.stream}};`] : []),
    call(`    return ${convertStatus}(${target}(`, passed, "));"),
    "}",
  ];
}

/** Why the arguments cannot simply be handed on, if they cannot. */
function obstacle({ name, target, handle, rocm }: Subject, parameters: Parameter[] | undefined, differs: boolean) {
  if (!parameters) return `copy the prototype of ${name} from CUDA's header, and hand its arguments to ${target}`;
  if (differs) return `${target} takes other arguments than ${name}: convert them`;
  const own = parameters.find((parameter) => baseType(parameter) === handle?.type);
  const managesHandle = own && (own.type.includes("*") || /Destroy(?:Generator)?(?:_v2)?$|Stream(?:_v2)?$/.test(name));
  if (managesHandle) return `the project's handle holds a stream as well as ${rocm.name}'s handle: keep both in step`;
  return undefined;
}

function skeleton({ name, target, rocm, status, declared }: Subject, theirs: string[] | undefined, todo: string) {
  return [
    `#include <${rocm.header}>`,
    "",
    ...(theirs ? [call(`// ${target}(`, theirs, ")")] : []),
    call(`extern "C" ${status} ${name}(`, declared, ") {"),
    `#error "${todo}"`,
    "}",
  ];
}

/** The project calls roc* libraries directly, so hip* is used only where the tables give nothing else. */
export function draftWrapper({ name, library, row }: CudaName): WrapperDraft | undefined {
  const target = row?.roc ?? row?.hip ?? "";
  const [rocm, conventions] = [rocmLibraryOf(target), CONVENTIONS[library.name]];
  if (!row || row.type || !rocm || !conventions) return undefined;
  const [declared, theirs] = [row.takes, row.theirs].map((list) => list?.map((at) => catalog().parameters[at] ?? ""));
  const parameters = declared?.map(parseParameter);
  // cublas_v2.h renames cublasSgemm to cublasSgemm_v2, and that is the symbol that programs import.
  const renamed = name.replace(/(_64)?$/, "_v2$1");
  const symbol = library.name === "cuBLAS" && Object.hasOwn(catalog().names, renamed) ? renamed : name;
  const subject = { ...conventions, name: symbol, target, rocm, declared: declared ?? ["/* … */"] };
  const todo = obstacle(subject, parameters, theirs !== undefined);
  const lines = [
    `// ${symbol} on ${rocm.name}: a draft for scale-library-wrappers, not yet run on a GPU.`,
    `// The pairing is from ${catalog().credit.names}.`,
    "",
    ...(todo ? skeleton(subject, theirs, todo) : forwarder(subject, parameters ?? [])),
  ];
  return { folder: `redscale_wrappers/${conventions.folder}`, complete: !todo, text: `${lines.join("\n")}\n` };
}
