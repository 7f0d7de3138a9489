/** The `compare` command: matches the tensors at two paths by name, and compares each pair. */
import { findTensors } from "../explain/tensors.js";
import { compareTensors } from "../formats/tensor/diff/compare-tensors.js";
import type { ToleranceSet } from "../formats/tensor/diff/tolerance.js";
import type { StoredTensor } from "../formats/tensor/tensor.js";
import { agrees, type Comparison, type TensorComparison, type Tolerance } from "../model/comparison.js";
import { InputError } from "../model/errors.js";

/** More maps than this make a page that no one reads. */
const MAX_MAPS = 24;

export interface CompareOptions extends Partial<Tolerance> {
  /** Whose tolerances: `torch.testing`'s, the default, or Triton-Ascend's. `rtol` and `atol` override them. */
  tolerance?: ToleranceSet;
  /** Compares only the tensors with these names, in which `*` stands for any text. */
  only?: string[];
  /** Whether to make error maps. */
  maps?: boolean;
  onProgress?(text: string): void;
}

function selected(tensors: StoredTensor[], path: string, only: string[] | undefined): StoredTensor[] {
  if (!only || tensors.length === 1) return tensors;
  const patterns = only.map((name) => name.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*"));
  const wanted = new RegExp(`^(?:${patterns.join("|")})$`);
  const kept = tensors.filter(({ name }) => wanted.test(name));
  if (kept.length === 0)
    throw new InputError(`${path} has no tensor named ${only.join(" or ")}; it has ${namesOf(tensors)}`);
  return kept;
}

function namesOf(tensors: StoredTensor[]): string {
  return [...tensors.slice(0, 5).map(({ name }) => name), ...(tensors.length > 5 ? ["…"] : [])].join(", ");
}

/** Two lone tensors are a pair whatever their names. */
function pairUp(left: StoredTensor[], right: StoredTensor[]): [StoredTensor, StoredTensor][] {
  const byName = new Map(right.map((tensor) => [tensor.name, tensor]));
  return left.flatMap((tensor) => {
    const other = left.length === 1 && right.length === 1 ? right[0] : byName.get(tensor.name);
    return other ? [[tensor, other]] : [];
  });
}

function dtypeNotes(tensors: TensorComparison[]): string[] {
  const mixes = tensors.filter(({ a, b }) => a.dtype !== b.dtype).map(({ a, b }) => `${a.dtype} with ${b.dtype}`);
  return [...new Set(mixes)].map((mix) => `Comparing ${mix} uses the looser tolerance of the two.`);
}

/** `a` holds the results under test, and `b` the reference. */
export async function compare(a: string, b: string, options: CompareOptions = {}): Promise<Comparison> {
  const sides = [await findTensors(a, options.onProgress), await findTensors(b, options.onProgress)] as const;
  const left = selected(sides[0].tensors, a, options.only);
  const right = selected(sides[1].tensors, b, options.only);
  const pairs = pairUp(left, right);
  if (pairs.length === 0) {
    throw new InputError(
      `no tensor has the same name on both sides: ${a} has ${namesOf(left)}, and ${b} has ${namesOf(right)}. --only NAME picks one of each`,
    );
  }
  let maps = 0;
  const tensors = pairs.map(([result, reference]) => {
    const onProgress = (share: number) => options.onProgress?.(`comparing ${result.name}: ${Math.floor(100 * share)}%`);
    const comparison = compareTensors(result, reference, { ...options, map: options.maps, onProgress });
    // Those that agree have a small allowance of their own, so that they cannot use up the others'.
    if (comparison.map && maps < (agrees(comparison) ? MAX_MAPS / 4 : MAX_MAPS)) maps++;
    else comparison.map = undefined;
    return comparison;
  });
  const paired = new Set(pairs.flat());
  const [onlyInA = [], onlyInB = []] = [left, right].map((side) =>
    side.filter((tensor) => !paired.has(tensor)).map(({ name }) => name),
  );
  const problems = sides.flatMap((side) => side.problems).map((problem) => `Not compared: ${problem}.`);
  return {
    a,
    b,
    agree: tensors.every(agrees) && onlyInA.length + onlyInB.length + problems.length === 0,
    tensors,
    onlyInA,
    onlyInB,
    notes: [...new Set([...problems, ...sides.flatMap((side) => side.notes), ...dtypeNotes(tensors)])],
  };
}
