/** What a few thousand elements tell of a whole tensor. */
import { type Dtype, decodeValues, dtypeOf, findDtype, ulpAt } from "../../formats/tensor/dtype.js";
import { readElements, savedElements } from "../../formats/tensor/elements.js";
import type { StoredTensor } from "../../formats/tensor/tensor.js";

const WINDOWS = 16;
const WINDOW_ELEMENTS = 256;
const MIN_FRACTIONS = 64;

/** The magnitudes of a sample of its finite, non-zero elements. */
function sampleOf(tensor: StoredTensor): number[] {
  const count = savedElements(tensor);
  const sizes: number[] = [];
  const step = Math.max(WINDOW_ELEMENTS, Math.ceil(count / WINDOWS));
  for (let start = 0; start < count; start += step) {
    const bytes = readElements(tensor, start, Math.min(WINDOW_ELEMENTS, count - start));
    for (const value of decodeValues(bytes, dtypeOf(tensor))) {
      if (value !== 0 && Number.isFinite(value)) sizes.push(Math.abs(value));
    }
  }
  return sizes;
}

/**
 * The size of an ordinary element. It comes from the lower quartile, since the mean would be that of the -1e9 in a
 * masked attention score. For normal data, three times that quartile is about the standard deviation.
 */
export function typicalMagnitude(tensor: StoredTensor): number {
  const sizes = sampleOf(tensor);
  return 3 * (sizes.sort((x, y) => x - y)[sizes.length >> 2] ?? 0);
}

/** The 16-bit float that a wide tensor was widened from, as `.float().numpy()` does. */
export function widenedFrom(tensor: StoredTensor): Dtype | undefined {
  if (tensor.dtype !== "float32" && tensor.dtype !== "float64") return undefined;
  const fractions = sampleOf(tensor).filter((size) => !Number.isInteger(size));
  return [findDtype("bfloat16"), findDtype("float16")].find((dtype) => {
    const float = dtype?.float;
    if (!float || fractions.length < MIN_FRACTIONS) return false;
    const steps = fractions.map((size) => size / ulpAt(size, float));
    // Round numbers fit too, but seldom use the last bit.
    return steps.every(Number.isInteger) && steps.filter((step) => step % 2 === 1).length > steps.length / 3;
  });
}
