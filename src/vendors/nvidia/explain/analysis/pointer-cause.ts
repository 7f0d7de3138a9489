/** Causes in which the pointer is at fault, whatever the index. */
import { hex } from "../../../../util/units.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import type { Context } from "./context.js";
import { elementOf, labelOf } from "./element.js";
import { isNoAddress, type Pointer } from "./pointer.js";
import { type Reason, reasonFrom } from "./reason.js";
import type { LoadedElement } from "./site.js";

const STATES = {
  freed: {
    kind: "use-after-free",
    is: "points to memory that had been freed before the launch",
    advice:
      "Keep the buffer alive until the kernel has finished. A CUDA graph keeps the pointers that it captured, so theirs must outlive it.",
  },
  host: {
    kind: "host-pointer",
    is: "points to host memory, which the GPU cannot reach",
    advice: "Copy the data to the device before the launch, or allocate it as pinned or managed memory.",
  },
  "other-device": {
    kind: "wrong-device",
    is: "points to memory of another GPU",
    advice: "Launch on the device that holds the buffer, copy the buffer over, or enable peer access.",
  },
};

function subjectOf(context: Context, pointer: Pointer, element: LoadedElement | undefined): string {
  if (!pointer.load) return labelOf(context, pointer).replace("the buffer", "the pointer");
  const { access } = pointer.load;
  const line = context.lineAt(access.step.pc);
  return element?.label ?? `a pointer that the kernel loaded${line ? ` on line ${line}` : ""}`;
}

/** No memory lies in the lowest 4 GiB, so a pointer whose lost low word was loaded with a zero high word is null. */
export const isTakenForNull = (pointer: Pointer | undefined): boolean =>
  pointer?.load !== undefined && pointer.value === undefined && wordOf(pointer.high) === 0;

export function pointerCause(context: Context, pointer: Pointer): Reason | undefined {
  const element = pointer.load && elementOf(context, pointer.low, { wide: true });
  const subject = subjectOf(context, pointer, element);
  const state = pointer.region?.buffer.state;
  if (pointer.value === 0n || isTakenForNull(pointer)) {
    const advice = pointer.load
      ? "Test the pointer before following it, or set it before the launch."
      : "Check that its allocation succeeded, and that an empty or absent tensor is not passed.";
    return reasonFrom("null-pointer", `${subject} is null`, advice, element);
  }
  if (state && state !== "unreadable")
    return reasonFrom(STATES[state].kind, `${subject} ${STATES[state].is}`, STATES[state].advice, element);
  if (pointer.value === undefined || pointer.region || !isNoAddress(pointer.value)) return undefined;
  return reasonFrom(
    "bad-pointer",
    `${subject} is ${hex(pointer.value)}, which is no address`,
    "Check that the pointer is set, and that the arguments are in the kernel's order.",
    element,
  );
}
