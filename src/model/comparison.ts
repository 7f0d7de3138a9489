/** What `compare --json` prints. A is the result under test, and B the reference. */

/** An element agrees when |a - b| <= atol + rtol * |b|, or when both are NaN. */
export interface Tolerance {
  rtol: number;
  atol: number;
}

export interface WorstError {
  error: number;
  index: number[];
  a: string;
  b: string;
}

export interface Pattern {
  kind: "last-tile" | "stride" | "transposed" | "constant-factor" | "never-written" | "rounding";
  /** What was seen. */
  text: string;
  /** What usually causes it. */
  hint: string;
  /** Of a last tile or a stride. Absent when it runs over the flattened tensor. */
  axis?: number;
  /** The first index of the last tile, or of the stride. */
  from?: number;
  period?: number;
  factor?: number;
}

/** The tensor as a matrix, cut into cells. The lists run row by row. */
export interface ErrorMap {
  /** The matrix: the last axis across and all the others down, or a long vector wrapped into rows. */
  rows: number;
  columns: number;
  cellRows: number;
  cellColumns: number;
  /** Elements outside the tolerance, and elements that differ within it. */
  mismatched: number[];
  close: number[];
}

export interface Figures {
  /** Fewer than the shape holds when only a part was saved. */
  compared: number;
  /** Not exactly equal. */
  different: number;
  /** Outside the tolerance. */
  mismatched: number;
  firstMismatch?: number[];
  /** The first and last index on each axis that has a mismatch, where that leaves out much of the tensor. */
  region?: { from: number[]; to: number[] };
  /** Over the elements that are finite on both sides. */
  absolute?: WorstError;
  /** Where the reference is not 0. */
  relative?: WorstError;
  /** In steps of the coarser dtype. */
  ulp?: WorstError;
  cosine?: number;
  /** The norm of A - B over the norm of B. */
  normError?: number;
  /** The multiple of B that is nearest to A. */
  gain?: number;
  /** The worst error over the sum of its element's magnitude and a typical one. */
  peakError?: number;
  /** Places where only one side is NaN. */
  nan: { onlyA: number; onlyB: number };
  /** Places where one side is infinite, and the other is finite or of the other sign. */
  inf: { onlyA: number; onlyB: number; opposite: number };
  /** Places where both sides are NaN, or the same infinity. They count as equal. */
  nonFiniteInBoth?: number;
}

export interface TensorType {
  dtype: string;
  shape: number[];
}

export interface TensorComparison {
  name: string;
  /** "partial": the saved part agrees, and the rest is not there. */
  verdict: "identical" | "close" | "different" | "shapes-differ" | "partial" | "unreadable";
  a: TensorType;
  b: TensorType;
  /** The narrowest float that either side is held in, or was widened from. */
  precision?: string;
  tolerance?: Tolerance;
  figures?: Figures;
  pattern?: Pattern;
  map?: ErrorMap;
}

/** In a recording's folder: one line of JSON for each tensor, oldest first, with its `name`, and `input` for a module's. */
export const ORDER_FILE = "order.jsonl";

export interface Jump {
  name: string;
  /** What jumps: the error's norm, the worst element, the scale, or NaN and Inf on one side. */
  measure: "norm" | "peak" | "gain" | "non-finite";
  /** By that measure: its own error, and the most that any tensor before it has. */
  error: number;
  before: number;
  /** The tensor just before it. */
  previous?: string;
  /** It is a module's input, which code outside any module made. */
  isInput?: boolean;
  /** The first tensor of integers that differs before it. Rounding may tip a choice such as a top-k. */
  afterIntegers?: string;
}

/** How the error moves along tensors that were computed one after another. */
export interface Divergence {
  /** As a run recorded it, as the file holds it, or by the numbers in the names. */
  order: "recorded" | "stored" | "names";
  /** The first is where to look. Empty if the error only creeps. */
  jumps: Jump[];
  /** The first tensor that is outside its tolerance, and the one with the largest error. */
  first: { name: string; error: number };
  largest: { name: string; error: number };
}

export interface Comparison {
  a: string;
  b: string;
  /** Every tensor is on both sides, whole, and within its tolerance. */
  agree: boolean;
  tensors: TensorComparison[];
  /** Of three tensors or more, when some differ. `tensors` are then in its order. */
  divergence?: Divergence;
  onlyInA: string[];
  onlyInB: string[];
  /** Files from which no tensor was read, and whose bytes are not the same on both sides. They do not affect `agree`. */
  filesLeftOut?: string[];
  notes: string[];
}

export function agrees({ verdict }: TensorComparison): boolean {
  return verdict === "identical" || verdict === "close";
}

const short = (value: number) => (Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(3))));

/** A comparison's figures in words, for every view and for findings. */
export function figureLines(
  { figures, tolerance }: TensorComparison,
  [a, b]: [string, string] = ["A", "B"],
): { label: string; value: string }[] {
  if (!figures || !tolerance) return [];
  const { nan, inf, cosine, mismatched, compared, region } = figures;
  const worst = (error: WorstError | undefined) =>
    error && `${short(error.error)} at [${error.index.join(", ")}]: ${a} ${error.a}, ${b} ${error.b}`;
  const counts = (...pairs: [number, string][]) =>
    pairs.flatMap(([count, where]) => (count > 0 ? `${count} ${where}` : [])).join(", ");
  const limit = tolerance.rtol + tolerance.atol > 0 ? `rtol ${tolerance.rtol}, atol ${tolerance.atol}` : "exact";
  const first = figures.firstMismatch ? `, first at [${figures.firstMismatch.join(", ")}]` : "";
  const ranges = region?.from.map((from, axis) => (from === region.to[axis] ? from : `${from}..${region.to[axis]}`));
  const lines = {
    mismatched: `${mismatched} of ${compared} (${short((100 * mismatched) / (compared || 1))}%)${first}`,
    "all within": ranges && `[${ranges.join(", ")}]`,
    tolerance: limit,
    "worst absolute": worst(figures.absolute),
    "worst relative": worst(figures.relative),
    "worst ULP": worst(figures.ulp),
    NaN: counts([nan.onlyA, `only in ${a}`], [nan.onlyB, `only in ${b}`]),
    Inf: counts([inf.onlyA, `only in ${a}`], [inf.onlyB, `only in ${b}`], [inf.opposite, "of opposite sign"]),
    cosine: cosine?.toFixed(9),
  };
  return Object.entries(lines).flatMap(([label, value]) => (value ? { label, value } : []));
}

/** `torch.testing`'s, and Triton-Ascend's. */
export const TOLERANCE_SETS = ["torch", "ascend"] as const;
export type ToleranceSet = (typeof TOLERANCE_SETS)[number];
