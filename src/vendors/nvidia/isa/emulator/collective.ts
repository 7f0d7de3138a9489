/** Instructions whose result depends on other lanes. Each gives its outputs for the `lanes` that run it together. */
import { INSTRUCTION_BYTES } from "../instruction.js";
import { type Step, wordsOf } from "./operation.js";
import { firstLane, gather, hasLane, type LaneValue, lanesOf, maskOf, OPAQUE, TAINT, taintOf, Value } from "./value.js";
import type { Warp } from "./warp.js";

type Collective = (inputs: Value[], lanes: number, step: Step, warp: Warp) => (Value | undefined)[];

const allKnown = (inputs: Value[], lanes: number): boolean => inputs.every(({ known }) => (lanes & ~known) === 0);

const shuffle: Collective = ([value, index, limits], lanes, { instruction }) => {
  if (!value || !index || !limits) return [];
  const mode = instruction.modifiers[0];
  const inRange = Value.unknown(OPAQUE, taintOf([index, limits]));
  const laneValues: (LaneValue | undefined)[] = [];
  for (const lane of lanesOf(lanes & index.known & limits.known)) {
    const [distance, segment] = [index.word(lane) & 31, (limits.word(lane) >> 8) & 31];
    const edge = (lane & segment) | (limits.word(lane) & 31 & ~segment);
    const moves = { UP: lane - distance, DOWN: lane + distance, BFLY: lane ^ distance };
    const wanted =
      mode === "UP" || mode === "DOWN" || mode === "BFLY" ? moves[mode] : (lane & segment) | (distance & ~segment);
    const isValid = mode === "UP" ? wanted >= edge : wanted <= edge;
    const source = isValid ? wanted : lane;
    inRange.learn(lane, Number(isValid));
    if (hasLane(lanes, source)) laneValues[lane] = { value, lane: source };
  }
  const shuffled = gather(laneValues);
  shuffled.taint |= inRange.taint;
  return [inRange, shuffled];
};

const vote: Collective = ([predicate], lanes, { instruction, inverted }, warp) => {
  if (!predicate) return [];
  const sure = lanes & ~warp.doubtful;
  const [yes, no] = [predicate.lanesWhere(!inverted) & sure, predicate.lanesWhere(!!inverted) & sure];
  const isComplete = (yes | no) === lanes;
  const mode = instruction.modifiers[0];
  const settledBy = mode === "ANY" ? yes !== 0 : mode === "ALL" ? no !== 0 : yes !== 0 && no !== 0;
  const result = isComplete || settledBy ? Number(settledBy === (mode === "ANY")) : undefined;
  // Which lanes of a divided warp run together is the GPU's choice.
  const taint = predicate.taint | (lanes === warp.live ? 0 : TAINT.assumed);
  return [isComplete ? yes : undefined, result].map((word) =>
    word === undefined ? undefined : Value.of(word, OPAQUE, taint),
  );
};

const match: Collective = (inputs, lanes, _step, warp) => {
  if (!allKnown(inputs, lanes) || lanes & warp.doubtful) return [];
  const peersOf = (lane: number): number =>
    maskOf(lanesOf(lanes).filter((other) => inputs.every((input) => input.word(other) === input.word(lane))));
  return [Value.byLane(lanes, peersOf, OPAQUE, taintOf(inputs))];
};

const REDUCTIONS: Record<string, (a: number, b: number) => number> = {
  AND: (a, b) => a & b,
  OR: (a, b) => a | b,
  XOR: (a, b) => a ^ b,
  SUM: (a, b) => (a + b) | 0,
  MIN: (a, b) => Math.min(a, b),
  MAX: (a, b) => Math.max(a, b),
};

const reduce: Collective = ([value], lanes, { instruction: { modifiers } }, warp) => {
  const combine = REDUCTIONS[modifiers[0] ?? ""];
  if (!value || !combine || !allKnown([value], lanes) || lanes & warp.doubtful) return [];
  const words = lanesOf(lanes).map((lane) => (modifiers.includes("S32") ? value.word(lane) : value.word(lane) >>> 0));
  return [Value.of(words.reduce(combine), OPAQUE, value.taint)];
};

/** Its predicate marks the lanes that have another word, for which the code then goes round again. */
const toUniform: Collective = ([value], lanes) => {
  if (!value || value.uniform) return [Value.of(0, OPAQUE, TAINT.assumed), value];
  const lane = firstLane(lanes);
  const origin = { kind: "moved", from: new Array<LaneValue>(32).fill({ value, lane }) } as const;
  const differs = (other: number) => Number(value.word(other) !== value.word(lane));
  return [
    allKnown([value], lanes) ? Value.byLane(lanes, differs, OPAQUE, TAINT.assumed) : undefined,
    hasLane(value.known, lane) ? Value.of(value.word(lane), origin, value.taint) : Value.unknown(origin, value.taint),
  ];
};

/** Which lanes are in a convergence barrier depends on the order in which the GPU ran them. */
const moveBarrier: Collective = ([barrier, saved], lanes, _step, warp) => {
  const index = barrier?.word(0) ?? 0;
  if (!saved) return [Value.of(warp.barriers[index] ?? 0, OPAQUE, TAINT.assumed)];
  warp.barriers[index] = saved.at(firstLane(lanes)) ?? 0;
  return [];
};

/** The GPU may elect any lane; those that were tested elect the lowest. */
const elect: Collective = ([candidate], lanes, { inverted }) => {
  const standing = lanes & (candidate?.lanesWhere(!inverted) ?? 0);
  if (!candidate || !allKnown([candidate], lanes) || standing === 0) return [];
  const elected = Value.byLane(lanes, (lane) => Number(lane === firstLane(standing)), OPAQUE, TAINT.assumed);
  return [elected, Value.of(firstLane(standing), OPAQUE, TAINT.assumed)];
};

const querySpace: Collective = ([low, high], lanes, { instruction }, { block: { launch } }) => {
  if (!low || !high) return [];
  const isInSpace = (lane: number): number => {
    const space = launch.spaceOf((high.word(lane) >>> 0) * 2 ** 32 + (low.word(lane) >>> 0));
    return Number(space[0]?.toUpperCase() === instruction.modifiers[1]);
  };
  return [Value.byLane(lanes & low.known & high.known, isInSpace, OPAQUE, taintOf([low, high]))];
};

export const COLLECTIVES: Record<string, Collective> = {
  SHFL: shuffle,
  VOTE: vote,
  VOTEU: vote,
  MATCH: match,
  REDUX: reduce,
  CREDUX: reduce,
  ELECT: elect,
  QSPC: querySpace,
  R2UR: toUniform,
  BMOV: moveBarrier,
  B2R: (_inputs, _lanes, _step, { block: { reduction } }) =>
    reduction ? [reduction.count, Number(reduction.holds)].map((word) => Value.of(word, OPAQUE, TAINT.loads)) : [],
  LEPC: (_inputs, _lanes, { pc, instruction }) =>
    wordsOf(pc + INSTRUCTION_BYTES + (instruction.target ?? 0)).map((word) => Value.of(word)),
};
