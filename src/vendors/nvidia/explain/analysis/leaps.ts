/** How far a loop may leap without passing the round in which something goes wrong. */
import { Course, roundsBefore, slopeOf } from "../../isa/emulator/course.js";
import type { Leap } from "../../isa/emulator/loops.js";
import { hasLane, lanesOf } from "../../isa/emulator/value.js";
import type { Lead } from "./block-order.js";
import type { Case } from "./case.js";
import { coreWord, type Stop } from "./registers.js";
import { PAGE_BYTES } from "./verdict.js";

const least = (rounds: number[]): number => rounds.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);

/** Until an address that moves evenly comes to one of its marks. */
function roundsToMarks({ touch, before }: Leap["accesses"][number], marksOf: (address: number) => number[]): number {
  return least(
    lanesOf(touch.lanes & touch.known & before.known).flatMap((lane) => {
      const address = touch.address(lane);
      return marksOf(address).map((mark) => roundsBefore(mark - address, address - before.address(lane)));
    }),
  );
}

/** Until the faulting instruction leaves its buffer, or outside of one, its page. */
export function roundsToEdge(given: Case, { accesses }: Leap): number {
  const edgesOf = (address: number): number[] => {
    const page = address - (address % PAGE_BYTES);
    const { start, end } = given.liveSpanAt(address) ?? { start: page, end: page + PAGE_BYTES };
    return [start - 1, end];
  };
  const own = accesses.filter(({ touch, course }) => touch.step.pc === given.pc && course === Course.linear);
  return least(own.map((access) => (access.touch.isWide ? roundsToMarks(access, edgesOf) : 0)));
}

/** Until a counter has the value that it has in the core. */
export function roundsToCore(stop: Stop, { warp, lanes, courses, before }: Leap): number {
  const state = stop.state.lanes.find(({ lane }) => hasLane(lanes & stop.lanes, lane));
  const counters = [...courses].filter(([, course]) => course === Course.linear);
  return least(
    counters.flatMap(([slot]) => {
      const [now, earlier, word] = [warp.read(slot), before[slot], state && coreWord(stop, state, slot)];
      if (!state || !earlier || word === undefined) return [];
      const [distance, slope] = [(word - now.word(state.lane)) | 0, slopeOf(now, earlier, state.lane)];
      return distance % slope === 0 ? roundsBefore(distance, slope) : [];
    }),
  );
}

/** Where the faulting address comes from data: until the loads of that data come to a suspicious element. */
export function roundsToLeads(given: Case, { accesses }: Leap, leads: Lead[]): number {
  if (!accesses.some(({ touch, course }) => touch.step.pc === given.pc && course === Course.wild))
    return Number.POSITIVE_INFINITY;
  const loads = accesses.filter(({ touch }) => leads.some(({ pc }) => pc === touch.step.pc));
  if (loads.length === 0 || loads.some(({ course }) => course !== Course.linear)) return 0;
  return least(loads.map((load) => roundsToMarks(load, () => leads.map(({ address }) => address))));
}
