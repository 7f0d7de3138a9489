/** Names and types for a kernel's parameters: from its framework, its code, its symbol or its source. */
import { declarationOf, functionName } from "../formats/demangle.js";
import type { Frame } from "../model/common.js";
import type { Scene } from "../scene/open.js";
import type { Parameter, ParameterLayout } from "./kernel-code.js";
import { parametersInSource } from "./source-names.js";
import type { DeclaredParameter } from "./triton-signature.js";
import { asWritten } from "./types.js";

export interface Signature {
  parameters: Parameter[];
  /** How many of the last parameters the compiler added to those that were declared. */
  hidden: number;
  language?: "triton";
}

export interface CompiledKernel extends ParameterLayout {
  symbol: string;
  /** The frame of its first instruction. */
  definition?: Frame;
  declared?: DeclaredParameter[];
  /** One for each compiled parameter, from a framework whose symbols do not tell. */
  named?: Partial<Parameter>[];
}

/** What a framework knows of a kernel, if the kernel is one of its own. */
export type FrameworkSignature = (kernel: CompiledKernel) => Partial<Signature> | undefined;

export function signatureFrom(kernel: CompiledKernel, frameworks: FrameworkSignature[], scene?: Scene): Signature {
  const { symbol, parameters: slots, definition = { function: functionName(symbol) } } = kernel;
  if (kernel.named?.length === slots.length) {
    return { parameters: slots.map((slot, at) => ({ ...slot, ...kernel.named?.[at] })), hidden: 0 };
  }
  const types = declarationOf(symbol).parameterTypes?.map(asWritten);
  const parameters = types?.length === slots.length ? slots.map((slot, at) => ({ type: types[at], ...slot })) : slots;
  const known = frameworks.map((signatureOf) => signatureOf({ ...kernel, parameters })).find(Boolean);
  const isNamed = known?.parameters || parameters.some(({ name }) => name);
  const inSource = scene && !isNamed ? parametersInSource(scene, definition, parameters) : undefined;
  return { parameters: inSource ?? parameters, hidden: 0, ...known };
}
