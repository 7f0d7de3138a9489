/** Compares two tensors in one streaming pass. `compare` and the check of Triton kernels both rest on it. */

import { type Dtype, decodeExact, decodeValues, dtypeOf, findDtype, formatValue } from "../../formats/tensor/dtype.js";
import { readElements, savedElements } from "../../formats/tensor/elements.js";
import { elementCount, indexAt, reshaped, type StoredTensor, stridesOf } from "../../formats/tensor/tensor.js";
import type { Figures, TensorComparison, Tolerance, ToleranceSet, WorstError } from "../../model/comparison.js";
import { addToMap, emptyMap } from "./error-map.js";
import { ErrorTally, type Worst } from "./errors.js";
import { Mismatches } from "./mismatches.js";
import { pairChunks } from "./pairs.js";
import { findPattern, type Sides, transposition } from "./patterns.js";
import { typicalMagnitude, widenedFrom } from "./sample.js";
import { coarsest, toleranceFor } from "./tolerance.js";

export interface TensorCompareOptions extends Partial<Tolerance> {
  tolerance?: ToleranceSet;
  /** Floats that the values went through on their way, whose tolerance then holds too. */
  computedIn?: Dtype[];
  /** What a pattern's text calls the two sides. */
  labels?: [string, string];
  /** Whether to make the error map. */
  map?: boolean;
  /** Gets the share that is done. */
  onProgress?(share: number): void;
}

function valueText(tensor: StoredTensor, position: number): string {
  const dtype = dtypeOf(tensor);
  const bytes = readElements(tensor, position, 1);
  if (dtype.kind !== "complex") return formatValue(decodeExact(bytes, dtype), dtype);
  const [real, imaginary] = Array.from(decodeValues(bytes, dtype), (part) => formatValue(part, dtype));
  return `${real}${imaginary?.startsWith("-") ? "" : "+"}${imaginary}j`;
}

function normFigures({
  sums,
  absolute,
  different,
  scaled,
}: ErrorTally): Pick<Figures, "normError" | "gain" | "peakError"> {
  // The difference of large sums is inexact, and the worst error bounds it on both sides.
  const estimate = Math.sqrt(Math.max(0, sums.aa + sums.bb - 2 * sums.ab));
  const norm = Math.max(absolute.error, Math.min(estimate, absolute.error * Math.sqrt(different)));
  const finite = (value: number) => (Number.isFinite(value) ? value : undefined);
  return {
    normError: finite(norm && norm / Math.sqrt(sums.bb || sums.aa)),
    gain: finite(sums.ab / sums.bb),
    peakError: finite(scaled.error),
  };
}

function figuresOf({ a, b }: Sides, compared: number, tally: ErrorTally, mismatches: Mismatches): Figures {
  const worst = ({ error, position }: Worst): WorstError | undefined =>
    position < 0
      ? undefined
      : {
          error: Math.min(error, Number.MAX_VALUE),
          index: indexAt(a.shape, position),
          a: valueText(a, position),
          b: valueText(b, position),
        };
  const cosine = tally.sums.ab / Math.sqrt(tally.sums.aa) / Math.sqrt(tally.sums.bb);
  const overflowed = !Number.isFinite(tally.sums.aa + tally.sums.bb);
  return {
    compared,
    different: tally.different,
    mismatched: tally.mismatched,
    firstMismatch: tally.mismatched > 0 ? indexAt(a.shape, mismatches.flat.wrong.first) : undefined,
    region: tally.mismatched > 1 ? mismatches.region() : undefined,
    absolute: worst(tally.absolute),
    relative: worst(tally.relative),
    ulp: worst(tally.ulp),
    cosine: Number.isFinite(cosine) && !overflowed ? Math.max(-1, Math.min(1, cosine)) : undefined,
    ...normFigures(tally),
    nan: tally.nan,
    inf: tally.inf,
    nonFiniteInBoth: tally.nonFiniteInBoth || undefined,
  };
}

function verdictOf(tally: ErrorTally, whole: boolean): TensorComparison["verdict"] {
  if (tally.mismatched > 0) return "different";
  if (!whole) return "partial";
  return tally.different > 0 ? "close" : "identical";
}

const isWhole = (tensor: StoredTensor) => savedElements(tensor) === elementCount(tensor.shape);

/** Of a dtype that faultscene lacks, such as a packed 6-bit float, it can only say that the bytes are the same. */
function compareBytes(
  a: StoredTensor,
  b: StoredTensor,
  options: TensorCompareOptions,
): Pick<TensorComparison, "verdict"> {
  const layout = (tensor: StoredTensor) => `${tensor.dtype} ${tensor.shape} ${stridesOf(tensor)}`;
  // No element takes less than four bits, so a smaller tensor was cut short.
  if (layout(a) !== layout(b) || 2 * a.data.size < elementCount(a.shape)) return { verdict: "unreadable" };
  const bytesOf = ({ name, data }: StoredTensor) => ({ name, dtype: "uint8", shape: [data.size], data });
  const { verdict } = compareTensors(bytesOf(a), bytesOf(b), { onProgress: options.onProgress });
  return { verdict: verdict === "identical" ? verdict : "unreadable" };
}

/** `a` is the result under test, and `b` the reference. */
export function compareTensors(a: StoredTensor, b: StoredTensor, options: TensorCompareOptions = {}): TensorComparison {
  const types = { name: a.name, a: { dtype: a.dtype, shape: a.shape }, b: { dtype: b.dtype, shape: b.shape } };
  if (!findDtype(a.dtype) || !findDtype(b.dtype)) return { ...compareBytes(a, b, options), ...types };
  const stored = [dtypeOf(a), dtypeOf(b)];
  const dtypes = stored.some((dtype) => dtype.float) ? [...stored, ...(options.computedIn ?? [])] : stored;
  const whole = isWhole(a) && isWhole(b);
  const typical = typicalMagnitude(b);
  const precision = coarsest([...dtypes, ...[a, b].flatMap((tensor) => widenedFrom(tensor) ?? [])]);
  const sides: Sides = { a, b, labels: options.labels ?? ["A", "B"], precision, typical };
  if (a.shape.join() !== b.shape.join()) {
    const [left, right] = [reshaped(a, b.shape), reshaped(b, a.shape)];
    const inOneShape = left ? compareTensors(left, b, options) : right && compareTensors(a, right, options);
    const pattern = inOneShape?.pattern ?? (whole && !inOneShape ? transposition(sides) : undefined);
    return { ...inOneShape, ...types, verdict: "shapes-differ", pattern, map: undefined };
  }

  const usual = toleranceFor(dtypes, options.tolerance);
  const tolerance = { rtol: options.rtol ?? usual.rtol, atol: options.atol ?? usual.atol };
  const count = Math.min(savedElements(a), savedElements(b));
  const isComplex = stored.some(({ kind }) => kind === "complex");
  const tally = new ErrorTally(tolerance, typical, coarsest(stored)?.float, isComplex);
  const mismatches = new Mismatches(a.shape, count);
  const map = options.map && count > 0 && whole ? emptyMap(a.shape) : undefined;
  for (const chunk of pairChunks(a, b, count)) {
    // A Buffer's search is far quicker than a Uint8Array's.
    const states = Buffer.alloc(chunk.a.length);
    tally.add(chunk, states);
    mismatches.add(chunk.start, states);
    if (map) addToMap(map, chunk.start, states);
    options.onProgress?.(chunk.start / count);
  }
  return {
    ...types,
    verdict: verdictOf(tally, whole),
    precision: precision?.name,
    tolerance,
    figures: figuresOf(sides, count, tally, mismatches),
    pattern: whole ? findPattern(sides, tally, mismatches) : undefined,
    map: tally.different > 0 ? map : undefined,
  };
}
