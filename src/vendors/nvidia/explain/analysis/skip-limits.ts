/** How many iterations of a loop may be skipped without passing the one in which something goes wrong. */
import { Evolution, iterationsBefore, slopeOf } from "../../isa/emulator/induction.js";
import type { LoopSkip } from "../../isa/emulator/loops.js";
import { hasLane, lanesOf } from "../../isa/emulator/value.js";
import type { Outlier } from "./block-order.js";
import type { Context } from "./context.js";
import { coreWord, type Stop } from "./registers.js";
import { PAGE_BYTES } from "./validity.js";

const least = (iterations: number[]): number => iterations.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);

/** The iterations until a linear address reaches one of the addresses that `marksOf` gives for it. */
function iterationsToMarks(
  { access, before }: LoopSkip["accesses"][number],
  marksOf: (address: number) => number[],
): number {
  return least(
    lanesOf(access.lanes & access.known & before.known).flatMap((lane) => {
      const address = access.address(lane);
      return marksOf(address).map((mark) => iterationsBefore(mark - address, address - before.address(lane)));
    }),
  );
}

/** The iterations until the faulting instruction's address leaves its buffer or, if it is in none, its page. */
export function iterationsToEdge(context: Context, { accesses }: LoopSkip): number {
  const edgesOf = (address: number): number[] => {
    const page = address - (address % PAGE_BYTES);
    const { start, end } = context.liveRangeAt(address) ?? { start: page, end: page + PAGE_BYTES };
    return [start - 1, end];
  };
  const own = accesses.filter(
    ({ access, evolution }) => access.step.pc === context.pc && evolution === Evolution.linear,
  );
  return least(own.map((pair) => (pair.access.isWide ? iterationsToMarks(pair, edgesOf) : 0)));
}

/** The iterations until an induction variable has the value that it has in the core. */
export function iterationsToCore(stop: Stop, { warp, lanes, evolutions, before }: LoopSkip): number {
  const state = stop.state.lanes.find(({ lane }) => hasLane(lanes & stop.lanes, lane));
  const counters = [...evolutions].filter(([, evolution]) => evolution === Evolution.linear);
  return least(
    counters.flatMap(([slot]) => {
      const [now, earlier, word] = [warp.read(slot), before[slot], state && coreWord(stop, state, slot)];
      if (!state || !earlier || word === undefined) return [];
      const [distance, slope] = [(word - now.word(state.lane)) | 0, slopeOf(now, earlier, state.lane)];
      return distance % slope === 0 ? iterationsBefore(distance, slope) : [];
    }),
  );
}

/** If the faulting address is made from loaded data: the iterations until those loads reach an outlier. */
export function iterationsToOutliers(context: Context, { accesses }: LoopSkip, outliers: Outlier[]): number {
  if (!accesses.some(({ access, evolution }) => access.step.pc === context.pc && evolution === Evolution.irregular))
    return Number.POSITIVE_INFINITY;
  const loads = accesses.filter(({ access }) => outliers.some(({ pc }) => pc === access.step.pc));
  if (loads.length === 0 || loads.some(({ evolution }) => evolution !== Evolution.linear)) return 0;
  return least(loads.map((load) => iterationsToMarks(load, () => outliers.map(({ address }) => address))));
}
