/** Looks through a tensor's saved bytes for the elements that break a check. */

import type { ResolvedLaunch } from "../../execution/resolved-launch.js";
import { memorySource } from "../../formats/bytes.js";
import { decodeExact, decodeValues, formatValue } from "../../formats/tensor/dtype.js";
import { elementChunks } from "../../formats/tensor/elements.js";
import { elementCount, indexAt } from "../../formats/tensor/tensor.js";
import { elementOffset } from "../../model/tensor.js";
import type { Check, View } from "./check.js";

const MAX_ELEMENTS = 1 << 24;
const MAX_SPAN_BYTES = 1 << 28;

export interface BadElement {
  address: bigint;
  value: string;
  /** How many elements break the check, this one among them. */
  count: number;
}

function isValid(value: number, valid: Check["valid"]): boolean {
  if (valid === "not-negative") return !(value < 0);
  if (valid === "probability") return value >= 0 && value < Number.POSITIVE_INFINITY;
  return value === valid.ignored || (value >= (valid.passesFrom ?? valid.from) && value < valid.below);
}

/** An axis that is broadcast only repeats the others. */
function withoutBroadcasts(view: View): View {
  const kept = (_: number, axis: number) => view.strides[axis] !== 0;
  return { ...view, shape: view.shape.filter(kept), strides: view.strides.filter(kept) };
}

/** The element at the check's `position` if that is bad, and otherwise the first. */
export function findBadElement(read: ResolvedLaunch["read"], check: Check): BadElement | undefined {
  const { address, dtype, shape, strides } = withoutBroadcasts(check.view);
  const offsetOf = (index: number[]) => elementOffset(index, strides);
  const total = elementCount(shape);
  const span = (offsetOf(shape.map((size) => size - 1)) + 1) * dtype.bytes;
  const saved = total > 0 && total <= MAX_ELEMENTS && span <= MAX_SPAN_BYTES ? read(address, span) : undefined;
  if (!saved) return undefined;
  let [chosen, count] = [-1, 0];
  for (const { start, bytes } of elementChunks({
    name: "",
    dtype: dtype.name,
    shape,
    strides,
    data: memorySource(saved, ""),
  })) {
    const values = decodeValues(bytes, dtype);
    for (let at = 0; at < values.length; at++) {
      if (isValid(values[at] ?? 0, check.valid)) continue;
      if (count++ === 0 || start + at === check.position) chosen = start + at;
    }
  }
  if (count === 0) return undefined;
  const offset = offsetOf(indexAt(shape, chosen));
  return {
    address: address + BigInt(offset * dtype.bytes),
    value: formatValue(decodeExact(saved, dtype, offset), dtype),
    count,
  };
}
