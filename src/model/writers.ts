/** The trail of a bad value: what wrote the element, what wrote the one that it came from, and so on back. */
import * as v from "valibot";
import { Flag, Frame, MaybeCount, MaybeText } from "./common.js";
import { Element, Name, Scalar } from "./operands.js";

/** A copy is named by its direction, and a fill "memset". `stack` is the host's; in a graph, that of its capture. */
export const Writer = v.object({
  kind: v.picklist(["kernel", "copy", "fill"]),
  name: v.string(),
  stack: v.array(Frame),
});
export type Writer = v.InferOutput<typeof Writer>;

export const COPY_NAMES = { fromHost: "host to device", onDevice: "device to device" } as const;

const Step = v.object({
  /** Absent where nothing has written the element since its memory was allocated. */
  writer: v.optional(Writer),
  inGraph: Flag,
  /** The line of a kernel's store. */
  at: v.optional(Frame),
  /** A value that is `copied` may have been converted. One that is `kept` was written back as it was, and one that is `counted` changed by an atomic. */
  made: v.optional(v.picklist(["copied", "kept", "computed", "counted"])),
  /** What it took the value from, and so what the next step wrote. */
  source: v.optional(Element),
  /** The arguments that went into the value. */
  scalars: v.optional(v.array(Scalar)),
  /** What it wrote, where that is not the element's value or not of its type. */
  dtype: MaybeText,
  value: MaybeText,
  /**
   * `overrun`: it left `buffer`, by `bytes`, which are negative before the start.
   * `overtook`, `reused`: it came later, on another stream, and did not wait. The second had been given the memory anew.
   * `leftover`: it wrote for an earlier owner of the memory.
   * `unawaited`: the reader did not wait for it. `replaced`, `host-changed`: the element does not hold what it wrote.
   */
  flaw: v.optional(v.picklist(["overrun", "overtook", "reused", "leftover", "unawaited", "replaced", "host-changed"])),
  buffer: v.optional(Name),
  bytes: v.optional(v.number()),
  /** The latest to write other parts of the buffer since. */
  partial: v.optional(Writer),
  /** Of an upload: which of its elements this was. */
  count: MaybeCount,
});
type StepShape = typeof Step;
/** It has a name, or each kind of cause would spell it out in the declarations, past what the compiler will write. */
export interface StepSchema extends StepShape {}
export const WriterStep: StepSchema = Step;
export type WriterStep = v.InferOutput<StepSchema>;

/** What gave the first element of a trail the value that was read. */
export function lastWriter(steps: WriterStep[] = []): WriterStep | undefined {
  return steps.find(({ writer, flaw }) => writer && flaw !== "unawaited" && flaw !== "replaced");
}

/** A step in words. `from` is the user's line on the host, and `at` the kernel's. */
export const WriterText = v.object({
  text: v.string(),
  from: v.optional(Frame),
  at: v.optional(Frame),
  inGraph: Flag,
  /** The bug is in this step, whatever the value. */
  flawed: Flag,
  /** The element that it leads on to. */
  source: MaybeText,
});
export type WriterText = v.InferOutput<typeof WriterText>;
