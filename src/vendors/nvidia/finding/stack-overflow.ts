import { formatBytes } from "../../../model/units.js";
import { STACK_ADVICE } from "../core/exceptions.js";
import type { Fault } from "../core/fault.js";
import { type Lane, STACK_POINTER } from "../core/threads.js";
import type { Diagnosis } from "../diagnose/site.js";

/** A thread's local memory in a core starts at the limit of its stack. */
function bytesPastLimit(lane: Lane): number {
  const [limit, pointer] = [lane.local()?.address, lane.registers()[STACK_POINTER]];
  return limit === undefined || pointer === undefined ? 0 : Number(limit) - pointer;
}

/** The GPU reports a stack overflow as any other bad local address. */
export function withStackOverflow({ resident }: Fault, diagnosis: Diagnosis): Diagnosis {
  if (diagnosis.access?.space !== "local" || diagnosis.cause) return diagnosis;
  const lanes = resident?.stopped.filter((lane) => bytesPastLimit(lane) > 0) ?? [];
  const [lane] = lanes;
  if (!lane) return diagnosis;
  return {
    ...diagnosis,
    phrase: "overflowed its stack",
    thread: lanes.length === 1 ? lane.thread : undefined,
    faultingLanes: lanes.map(({ id }) => id),
    cause: {
      kind: "stack-overflow",
      text: `the stack pointer is ${formatBytes(bytesPastLimit(lane))} past the end of the thread's stack`,
    },
    advice: [STACK_ADVICE],
  };
}
