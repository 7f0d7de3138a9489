/** The `compare` command: matches the tensors at two paths by name, and compares each pair. */

import { statSync } from "node:fs";
import { basename } from "node:path";
import { escapeRegExp } from "es-toolkit/string";
import { type ByteSource, fileSource } from "../formats/bytes.js";
import { DTYPES, findDtype } from "../formats/tensor/dtype.js";
import { readTensorFile } from "../formats/tensor/files.js";
import { reshaped, type StoredTensor } from "../formats/tensor/tensor.js";
import { type FoundTensors, findTensors } from "../inputs/tensors.js";
import { choiceOr } from "../model/choices.js";
import {
  agrees,
  type Comparison,
  type TensorComparison,
  TOLERANCE_SETS,
  type Tolerance,
  type ToleranceSet,
} from "../model/comparison.js";
import { compareTensors } from "../tensors/diff/compare-tensors.js";
import { checkList, InputError } from "../util/errors.js";
import { sumOf } from "../util/lists.js";
import { plural } from "../util/units.js";
import { firstFew } from "../util/words.js";
import { findDivergence } from "./divergence.js";
import { matchTensors } from "./match.js";
import { inSequence, recordingAt } from "./order.js";
import { checkOtherFiles, rawTensor } from "./other-files.js";

const MAX_NAMED = 5;
/** More maps than this make a page that no one reads. */
const MAX_MAPS = 24;

export interface CompareOptions extends Partial<Tolerance> {
  /** Whose tolerances: `torch.testing`'s, the default, or Triton-Ascend's. `rtol` and `atol` override them. */
  tolerance?: ToleranceSet;
  /** Compares only the tensors with these names, in which `*` stands for any text. */
  only?: string[];
  /** The dtype of a file that has no header, as `tofile` and C programs write. It takes the other side's shape. */
  dtype?: string;
  /** Whether to make error maps. */
  maps?: boolean;
  onProgress?(text: string): void;
}

interface Side extends FoundTensors {
  /** The names of the tensors that had no header. */
  raw: Set<string>;
}

async function readSide(path: string, { dtype, onProgress }: CompareOptions): Promise<Side> {
  const raw = new Set<string>();
  const readRaw = (name: string, data: ByteSource) => {
    const tensor = dtype ? rawTensor(name, data, dtype) : undefined;
    if (tensor) raw.add(name);
    return tensor;
  };
  const data = dtype && statSync(path, { throwIfNoEntry: false })?.isFile() ? fileSource(path) : undefined;
  // Raw numbers may start like a pickle by chance, so a file that fails to open is raw too.
  const hasHeader = data && (await readTensorFile(data).catch(() => undefined))?.tensors.length;
  if (!data || hasHeader) return { ...(await findTensors(path, { onProgress, readRaw })), raw };
  const tensor = readRaw(basename(path), data);
  if (!tensor) throw new InputError(`${path} has ${data.size} bytes, which no ${dtype} tensor has`);
  return { tensors: [tensor], notes: [], problems: [], otherFiles: [], raw };
}

/** `undefined` if no name fits. */
function selected(tensors: StoredTensor[], only: string[] | undefined): StoredTensor[] | undefined {
  if (!only) return tensors;
  const patterns = only.map((name) => name.split("*").map(escapeRegExp).join(".*"));
  const wanted = new RegExp(`^(?:${patterns.join("|")})$`);
  const kept = tensors.filter(({ name }) => wanted.test(name));
  return kept.length > 0 ? kept : undefined;
}

function namesOf(tensors: { name: string }[]): string {
  const names = tensors.map(({ name }) => name);
  return firstFew(names, MAX_NAMED);
}

function dtypeNotes(tensors: TensorComparison[]): string[] {
  const mixes = tensors.filter(({ a, b }) => a.dtype !== b.dtype).map(({ a, b }) => `${a.dtype} with ${b.dtype}`);
  return [...new Set(mixes)].map((mix) => `Comparing ${mix} uses the looser tolerance of the two.`);
}

/** Two runs that both ended in NaN agree, which is no good news. */
function nonFiniteNotes(tensors: TensorComparison[]): string[] {
  const holders = tensors.filter(({ figures }) => figures?.nonFiniteInBoth);
  const count = sumOf(holders, ({ figures }) => figures?.nonFiniteInBoth ?? 0);
  if (count === 0) return [];
  return [`Both sides hold NaN or Inf in ${plural(count, "element")} of ${namesOf(holders)}, which counts as equal.`];
}

function checkOptions({ dtype, only, rtol = 0, atol = 0 }: CompareOptions): void {
  if (dtype !== undefined && !findDtype(dtype)) {
    throw new InputError(`${dtype} is no dtype: use one of ${DTYPES.map(({ name }) => name).join(", ")}`);
  }
  if (only) checkList(only, "only");
  // With a tolerance of NaN, no error would count as a mismatch.
  if (!(rtol >= 0 && atol >= 0)) throw new InputError("rtol and atol must be numbers, 0 or more");
}

/** `a` holds the results under test, and `b` the reference. */
export async function compare(a: string, b: string, options: CompareOptions = {}): Promise<Comparison> {
  checkOptions(options);
  const notes: string[] = [];
  const tolerance = choiceOr("tolerance", options.tolerance, TOLERANCE_SETS, "torch", (text) => notes.push(text));
  const paths = [recordingAt(a), recordingAt(b)] as const;
  const sides = [await readSide(paths[0], options), await readSide(paths[1], options)] as const;
  const chosen = sides.map(({ tensors }) => selected(tensors, options.only));
  if (!chosen.some(Boolean)) {
    const [first, second] = sides.map(({ tensors }) => namesOf(tensors));
    throw new InputError(`no tensor is named ${options.only?.join(" or ")}: ${a} has ${first}, and ${b} has ${second}`);
  }
  // A name may be spelt as one side has it, and the other side's are then found by matching.
  const [left, right] = [chosen[0] ?? sides[0].tensors, chosen[1] ?? sides[1].tensors];
  const { pairs, note } = matchTensors(left, right);
  if (pairs.length === 0) {
    throw new InputError(
      `no tensor has the same name on both sides: ${a} has ${namesOf(left)}, and ${b} has ${namesOf(right)}. --only NAME picks one of each`,
    );
  }
  let maps = 0;
  const sequence = inSequence(pairs, paths);
  const tensors = sequence.pairs.map(([result, reference]) => {
    const onProgress = (share: number) => options.onProgress?.(`comparing ${result.name}: ${Math.floor(100 * share)}%`);
    const shaped = (tensor: StoredTensor, side: Side, { shape }: StoredTensor) =>
      (side.raw.has(tensor.name) && reshaped(tensor, shape)) || tensor;
    const pair = [shaped(result, sides[0], reference), shaped(reference, sides[1], result)] as const;
    const comparison = compareTensors(...pair, { ...options, tolerance, map: options.maps, onProgress });
    // Tensors that agree get at most a quarter of the maps, which leaves the rest for those that differ.
    if (comparison.map && maps < (agrees(comparison) ? MAX_MAPS / 4 : MAX_MAPS)) maps++;
    else comparison.map = undefined;
    return comparison;
  });
  const divergence = findDivergence(tensors, sequence);
  // The noise before a jump may have taken all the maps.
  const jumping = tensors.findIndex(({ name }) => name === divergence?.jumps[0]?.name);
  const pair = sequence.pairs[jumping];
  if (pair && options.maps)
    tensors[jumping] = compareTensors(...pair, { ...options, tolerance, map: true, onProgress: undefined });
  const paired = new Set(pairs.flat());
  const [onlyInA = [], onlyInB = []] = chosen.map((side = []) =>
    side.filter((tensor) => !paired.has(tensor) && !sequence.inputs.has(tensor.name)).map(({ name }) => name),
  );
  const problems = sides.flatMap((side) => side.problems).map((problem) => `Not compared: ${problem}.`);
  // A recording's JSON files are our own, and describe its order and its machine.
  const filesOf = ({ otherFiles }: Side) =>
    otherFiles.filter(({ place }) => sequence.order !== "recorded" || !/\.jsonl?$/.test(place));
  const others = options.only ? undefined : checkOtherFiles(filesOf(sides[0]), filesOf(sides[1]));
  return {
    a,
    b,
    agree: tensors.every(agrees) && onlyInA.length + onlyInB.length + problems.length === 0,
    tensors,
    divergence,
    onlyInA,
    onlyInB,
    ...(others?.leftOut.length ? { filesLeftOut: others.leftOut } : {}),
    notes: [
      ...new Set([
        ...notes,
        ...problems,
        ...(others?.notes ?? []),
        ...(note ? [note] : []),
        ...sides.flatMap((side) => side.notes),
        ...dtypeNotes(tensors),
        ...nonFiniteNotes(tensors),
      ]),
    ],
  };
}
