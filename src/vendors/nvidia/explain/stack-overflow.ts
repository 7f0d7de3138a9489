import { decided } from "../../../model/cause.js";
import { sole } from "../../../util/lists.js";
import { STACK_ADVICE } from "../dump/exceptions.js";
import type { Fault } from "../dump/fault.js";
import { type Lane, STACK_POINTER } from "../dump/threads.js";
import type { Diagnosis } from "./analysis/site.js";
import { faultKind } from "./site.js";

/** A slot of the function's own frame, which is out of range only if the frame is. */
const FRAME_ACCESS = /\b(?:LDL|STL)\b.*\[R1(?:\+0x[\da-f]+)?\]/;

const stackPointer = (lane: Lane) => lane.registers()[STACK_POINTER];

/** The GPU reports a stack overflow as any other bad local address. */
export function withStackOverflow(fault: Fault, diagnosis: Diagnosis): Diagnosis {
  if (faultKind(fault) !== "address" || !FRAME_ACCESS.test(diagnosis.instruction ?? "")) return diagnosis;
  const stopped = fault.resident?.stopped ?? [];
  const deepest = Math.min(...stopped.flatMap((lane) => stackPointer(lane) ?? []));
  const lanes = stopped.filter((lane) => stackPointer(lane) === deepest);
  return {
    ...diagnosis,
    phrase: "overflowed its stack",
    thread: sole(lanes)?.thread,
    faultingLanes: lanes.length > 0 ? lanes.map(({ id }) => id) : undefined,
    cause: decided({ kind: "stack-overflow" }),
    advice: [STACK_ADVICE],
  };
}
