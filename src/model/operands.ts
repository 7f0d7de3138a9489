/** What causes are made of. A field named `value` comes from a tensor's contents, and one named `constant` does not. */
import * as v from "valibot";
import { Address, Count, Flag, MaybeCount, MaybeText } from "./common.js";

export const AccessKind = v.picklist(["read", "write", "atomic"]);

/** A buffer or an argument, by the first of these that is known. With `field`, the pointer at that byte of a struct. */
const NAME = { name: MaybeText, argument: MaybeCount, address: v.optional(Address), field: MaybeCount };
export const Name = v.object(NAME);
export type Name = v.InferOutput<typeof Name>;

/** A number in a kernel: an argument, a `builtin` such as "threadIdx.x", a literal or a result. With no number, a pointer. */
export const Scalar = v.object({ ...NAME, builtin: MaybeText, constant: MaybeText, value: MaybeText });
export type Scalar = v.InferOutput<typeof Scalar>;

/** What an element had to be. */
export const Test = v.object({ relation: v.picklist(["<", "<=", ">", ">=", "==", "!="]), bound: Scalar });
export type Test = v.InferOutput<typeof Test>;

/** A sum of products. */
export const Terms = v.array(v.object({ negative: Flag, factors: v.array(Scalar) }));
export type Terms = v.InferOutput<typeof Terms>;

export const Element = v.object({
  ...NAME,
  /** By the tensor's shape where that is known, and flat otherwise. */
  index: v.array(Count),
  /** Its byte offset in a struct. */
  member: MaybeCount,
  /** What the framework takes the tensor for. */
  role: v.optional(v.picklist(["indices", "labels", "probabilities", "counters"])),
  value: MaybeText,
  /** Where it lies, and the type that it was read as. */
  location: v.optional(v.object({ address: Address, dtype: v.string() })),
});
export type Element = v.InferOutput<typeof Element>;

/** The size of a buffer, or of the block's `shared` memory, in the one measure that suits the index. */
export const Extent = v.object({
  ...NAME,
  shared: Flag,
  shape: v.optional(v.array(Count)),
  rows: MaybeCount,
  rowBytes: MaybeCount,
  elements: MaybeCount,
  bytes: MaybeCount,
  atMost: Flag,
});
export type Extent = v.InferOutput<typeof Extent>;

/** One step from an element to an address. */
export const ChainStep = v.object({
  step: v.picklist(["element", "index", "arithmetic", "wrap", ...AccessKind.options]),
  terms: v.optional(Terms),
  value: MaybeText,
  line: MaybeCount,
});
export type ChainStep = v.InferOutput<typeof ChainStep>;

/** "`table`", "argument 0" or "the buffer at 0x…". It is here since summaries name buffers too. */
export function describeName({ name, argument, address, field }: Name = {}, noun = "buffer"): string {
  if (name === undefined && argument === undefined) return address ? `the ${noun} at ${address}` : `a ${noun}`;
  const own = name === undefined ? `argument ${argument}` : `\`${name}\``;
  return field === undefined ? own : `the ${noun} ${field ? `at byte ${field} of` : "in"} ${own}`;
}
