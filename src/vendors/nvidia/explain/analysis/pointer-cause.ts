/** Causes in which the pointer is at fault, whatever the index. */
import { decided } from "../../../../model/cause.js";
import { covers } from "../../../../util/address-range.js";
import { hex } from "../../../../util/units.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import type { Context } from "./context.js";
import { elementOf, nameOf } from "./element.js";
import { isNoAddress, type Pointer } from "./pointer.js";
import type { AdvisedCause } from "./site.js";

const STATES = {
  freed: {
    kind: "use-after-free",
    advice:
      "Keep the buffer alive until the kernel has finished. A CUDA graph keeps the pointers that it captured, so theirs must outlive it.",
  },
  host: {
    kind: "host-pointer",
    advice: "Copy the data to the device before the launch, or allocate it as pinned or managed memory.",
  },
  "other-device": {
    kind: "wrong-device",
    advice: "Launch on the device that holds the buffer, copy the buffer over, or enable peer access.",
  },
} as const;

/** No memory lies in the lowest 4 GiB, so a pointer whose lost low word was loaded with a zero high word is null. */
export const isTakenForNull = (pointer: Pointer | undefined): boolean =>
  pointer?.load !== undefined && pointer.value === undefined && wordOf(pointer.high) === 0;

/** `address` is that of the access, where it is known. */
export function pointerCause(context: Context, pointer: Pointer, address?: bigint): AdvisedCause | undefined {
  const element = pointer.load && elementOf(context, pointer.low, { wide: true });
  const subject = pointer.load
    ? { element: element?.operand, line: element ? undefined : context.lineAt(pointer.load.access.step.pc) }
    : { pointer: nameOf(context, pointer) };
  const state = pointer.region?.buffer.state;
  if (pointer.value === 0n || isTakenForNull(pointer)) {
    const advice = pointer.load
      ? "Test the pointer before following it, or set it before the launch."
      : "Check that its allocation succeeded, and that an empty or absent tensor is not passed.";
    return { cause: decided({ kind: "null-pointer", ...subject }), advice, element };
  }
  // Peer access makes such a pointer valid, so an address outside its buffer shows only a bad offset.
  if (state === "other-device" && pointer.region && address !== undefined && !covers(pointer.region, address))
    return undefined;
  if (state && state !== "unreadable")
    return { cause: decided({ kind: STATES[state].kind, ...subject }), advice: STATES[state].advice, element };
  if (pointer.value === undefined || pointer.region || !isNoAddress(pointer.value)) return undefined;
  const number = hex(pointer.value);
  const operands = pointer.load ? { ...subject, value: number } : { pointer: { ...subject.pointer, constant: number } };
  const advice = "Check that the pointer is set, and that the arguments are in the kernel's order.";
  return { cause: decided({ kind: "bad-pointer", ...operands }), advice, element };
}
