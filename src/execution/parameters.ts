/** Names and types for a kernel's parameters, from whatever is there. */

import { declarationOf, functionName } from "../formats/demangle.js";
import { knownKernel } from "../frameworks/pytorch/kernels.js";
import type { LoadedKernel } from "../vendors/nvidia/dump/fault.js";
import type { Parameter } from "../vendors/nvidia/explain/analysis/site.js";
import type { KernelAttributes, ParameterSlot } from "../vendors/nvidia/isa/attributes.js";
import { attempt, type Evidence } from "./fault-inputs.js";
import type { DeclaredParameter } from "./record.js";
import { parametersInSource } from "./source-names.js";
import { asWritten } from "./types.js";

export interface Signature {
  parameters: Parameter[];
  /** The pointers that Triton adds after the declared parameters, for its scratch memory. */
  hidden: number;
  language?: "triton";
}

const POINTER_BYTES = 8;
const MAX_HIDDEN_POINTERS = 2;

function tritonSignature(slots: ParameterSlot[], declared: DeclaredParameter[]): Signature | undefined {
  const hidden = slots.slice(declared.length);
  const fits =
    declared.length <= slots.length &&
    hidden.length <= MAX_HIDDEN_POINTERS &&
    hidden.every(({ bytes }) => bytes === POINTER_BYTES) &&
    declared.every(({ type }, at) => !type.startsWith("*") || slots[at]?.bytes === POINTER_BYTES);
  if (!fits) return undefined;
  const parameters = slots.map(({ offset, bytes }, at) => ({ offset, bytes, ...declared[at] }));
  return { parameters, hidden: hidden.length, language: "triton" };
}

/** Triton alone gives a kernel in a Python file a plain name, a fixed block size and a last, hidden, global pointer. */
function looksLikeTriton(symbol: string, attributes: KernelAttributes | undefined, file = ""): boolean {
  const shaped = attributes?.requiredBlockDim !== undefined && attributes.parameters.at(-1)?.globalPointer === true;
  return shaped && !symbol.startsWith("_Z") && (file.endsWith(".py") || symbol.startsWith("triton_"));
}

export interface SignatureSources {
  symbol: string;
  loaded?: LoadedKernel;
  attributes?: KernelAttributes;
  /** From the cubin, or else from the driver at the launch. */
  slots: ParameterSlot[];
  declared?: DeclaredParameter[];
}

export function signatureFrom(
  evidence: Evidence,
  { symbol, loaded, attributes, slots, declared }: SignatureSources,
): Signature {
  const triton = declared && tritonSignature(slots, declared);
  if (triton) return triton;
  const cubin = loaded?.module.cubin;
  const definition = loaded && attempt(evidence, () => cubin?.framesAt(loaded.symbol.value).at(-1));
  const oneEach = <Item>(list: Item[] | undefined) => (list?.length === slots.length ? list : undefined);
  const types = oneEach(declarationOf(symbol).parameterTypes)?.map(asWritten);
  const names = attempt(
    evidence,
    () => knownKernel(symbol, slots.length)?.parameters ?? oneEach(cubin?.parameterNames(symbol)),
  );
  const compiled = slots.map(({ offset, bytes }, at) => ({ offset, bytes, name: names?.[at], type: types?.[at] }));
  const { scene } = evidence;
  const inSource =
    names || !scene
      ? undefined
      : attempt(evidence, () => parametersInSource(scene, definition ?? { function: functionName(symbol) }, compiled));
  return {
    parameters: inSource ?? compiled,
    hidden: 0,
    language: declared || looksLikeTriton(symbol, attributes, definition?.file) ? "triton" : undefined,
  };
}
