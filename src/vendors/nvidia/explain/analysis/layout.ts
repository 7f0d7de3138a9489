/** Overruns in which the index is right for the tensor's shape, but its memory is not as the kernel takes it to be. */
import { elementCount } from "../../../../formats/tensor/tensor.js";
import { decided } from "../../../../model/cause.js";
import type { Scalar } from "../../../../model/operands.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import type { AddressExpression } from "./address-expression.js";
import { declaredDtype, dtypeAt, nameOf } from "./element.js";
import { parameterOf } from "./pointer.js";
import type { AdvisedCause } from "./site.js";

/** A kernel that was given a stride of 0 knows of it, and one that only lacks a mask goes less far than this. */
function ignoresStrides({ context, indices }: AddressExpression, offset: number, bytes: number): boolean {
  return offset >= 2 * bytes && !indices.some((leaf) => parameterOf(context, leaf) && wordOf(leaf) === 0);
}

/** Whether the index is below a tested size, and that is how many elements another argument has. */
export function fitsAnother({ context }: AddressExpression, { constant = "0" }: Scalar, index: bigint): boolean {
  const { parameters, parameterBytes } = context.site;
  const counts = parameters.flatMap(({ offset, bytes }, argument) => {
    const start = bytes === 8 && offset + 8 <= (parameterBytes?.length ?? 0) && parameterBytes?.readBigUInt64LE(offset);
    const region = start ? context.regionAt(start) : undefined;
    const dtype = dtypeAt(context, { argument, region });
    return region && region.start === start && dtype ? region.bytes / dtype.bytes : [];
  });
  return index >= 0n && index < BigInt(constant) && counts.includes(Number(constant));
}

export function wrongLayout(expression: AddressExpression, isSure: boolean): AdvisedCause | undefined {
  const { context, formula, pointer } = expression;
  const { region, value: start } = pointer ?? {};
  const { shape, strides } = region?.buffer ?? {};
  const own = dtypeAt(context, pointer);
  if (!pointer || !region || region.start !== start || !shape || !own || own.name !== region.buffer.dtype)
    return undefined;
  const used = declaredDtype(context, pointer) ?? own;
  const [offset, elements] = [Number(formula.total - start), elementCount(shape)];
  if (offset < region.bytes || offset >= elements * used.bytes) return undefined;

  const extent = { ...nameOf(context, pointer), shape };
  const doubt = !isSure && "partial-proof";
  const count = region.bytes / own.bytes;
  if (strides && count < elements) {
    const cause = decided({ kind: "wrong-layout", extent, strides, count }, doubt);
    const advice = "Call `.contiguous()` on it before the launch, or pass its strides and use them.";
    return ignoresStrides(expression, offset, region.bytes) ? { cause, advice } : undefined;
  }
  // Bytes are untyped memory, and an integer is how several floats are moved at once.
  if (own.bytes === 1 || own.kind !== used.kind) return undefined;
  return {
    cause: decided({ kind: "wrong-layout", extent, dtype: own.name, usedAs: used.name }, doubt),
    advice: `Convert it to ${used.name} before the launch. If the cast is meant, count in the kernel's larger elements.`,
  };
}
