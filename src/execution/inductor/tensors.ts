/** The tensors that a compiled kernel was given, as Inductor's module laid them out. */

import type { GivenTensor } from "../given-tensors.js";
import type { Launch } from "../launches.js";
import type { Region } from "../memory-map.js";
import type { DeclaredParameter } from "../triton-signature.js";
import { pointeeType } from "../types.js";
import type { KernelCall } from "./calls.js";
import type { CompiledGraph } from "./graph.js";

type Symbols = Map<string, number>;

/** A sum of products, or NaN. */
function evaluate(expression: string, symbols: Symbols): number {
  const factor = (text: string) => (/^-?\d+$/.test(text) ? Number(text) : (symbols.get(text) ?? Number.NaN));
  const product = (term: string) => term.split("*").reduce((all, text) => all * factor(text), 1);
  return expression
    .replace(/\((-\d+)\)/g, "$1")
    .split(" + ")
    .reduce((sum, term) => sum + product(term), 0);
}

export function compiledTensors(
  graph: CompiledGraph,
  call: KernelCall,
  launch: Launch,
  declared: DeclaredParameter[],
  regionAt: (address: bigint) => Region | undefined,
): GivenTensor[] {
  const passed = declared.flatMap(({ name, type }, at) => {
    const { offset = 0, bytes = 0 } = launch.layout?.[at] ?? {};
    const [word, argument] = [launch.parameters?.subarray(offset, offset + bytes), call.arguments.get(name)];
    if (!argument || !word || (word.length !== 4 && word.length !== 8)) return [];
    const value = word.length === 8 ? word.readBigInt64LE() : BigInt(word.readInt32LE());
    return { ...argument, value, dtype: pointeeType(type), region: type.startsWith("*") ? regionAt(value) : undefined };
  });
  // A dynamic shape's symbols have the values of the kernel's own arguments, and of the tensors that are still there.
  const symbols: Symbols = new Map();
  for (const { expression, layout, value, region } of passed) {
    if (/^s\d+$/.test(expression)) symbols.set(expression, Number(value));
    const isInput = /^(?:primals_|arg)\d/.test(expression) && region?.start === value && !region.buffer.state;
    const shape = isInput && region.buffer.shape?.length === layout?.shape.length ? region.buffer.shape : undefined;
    for (const [axis, size] of shape?.entries() ?? []) {
      const symbol = layout?.shape[axis] ?? "";
      if (/^s\d+$/.test(symbol) && !symbols.has(symbol)) symbols.set(symbol, size);
    }
  }
  return passed.flatMap(({ expression, layout, value: start, dtype, region }) => {
    if (!region) return [];
    const [shape = [], strides = []] = [layout?.shape, layout?.strides].map((sizes) =>
      sizes?.map((size) => evaluate(size, symbols)),
    );
    const isKnown = layout && shape.length === strides.length && [...shape, ...strides].every((size) => size >= 0);
    const name = graph.nameOf(expression);
    return { start, name, ...(isKnown && dtype && { layout: { dtype: dtype.name, shape, strides } }) };
  });
}
