/** A bulk copy between global and shared memory, as an operand of a cause. */
import * as v from "valibot";
import { Count, MaybeCount, MaybeText } from "./common.js";
import { Name, Scalar } from "./operands.js";

const Sides = v.optional(v.array(Count));

/** A plain copy has only `bytes`. The lists have the outermost dimension first, as a tensor's shape does. */
export const Copy = v.object({
  bytes: MaybeCount,
  /** Where its tensor map is, unless the kernel made that itself. */
  map: v.optional(Name),
  dtype: MaybeText,
  shape: Sides,
  /** In bytes. */
  strides: v.optional(v.array(v.number())),
  box: Sides,
  coordinates: v.optional(v.array(Scalar)),
});
export type Copy = v.InferOutput<typeof Copy>;
