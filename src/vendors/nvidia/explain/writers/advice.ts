/** What to do, once it is known where a bad value came from. */
import { placeText } from "../../../../execution/describe.js";
import { ADVICE as FRAMEWORK_ADVICE } from "../../../../frameworks/pytorch/kernels.js";
import { FIND_THE_WRITER, GUARD_ADVICE } from "../../../../model/advice.js";
import type { Cause } from "../../../../model/cause.js";
import { userFrame } from "../../../../model/frames.js";
import { briefKernelName } from "../../../../model/kernel.js";
import { COPY_NAMES, lastWriter, type WriterStep } from "../../../../model/writers.js";

type Flaw = NonNullable<WriterStep["flaw"]>;

const FLAW_ADVICE: Record<Exclude<Flaw, "leftover">, (place: string) => string> = {
  overrun: (place) =>
    `Keep the store${place} inside its buffer, with a mask or a bounds check. The kernel that failed only read what it left.`,
  reused: () =>
    "Call `tensor.record_stream(stream)` when a tensor goes to another stream, or keep the tensor until that stream is done with it.",
  overtook: (place) => `Make the write${place} wait for the reader's stream, or give it a buffer of its own.`,
  unawaited: (place) => `Make the reader's stream wait for the write${place}, with \`wait_stream\` or an event.`,
  replaced: () => "The value that was written is not the one that was read: look for a store that leaves its buffer.",
  "host-changed": (place) =>
    `Leave the pinned buffer alone until the copy${place} has run: wait for an event after it, or use a new buffer.`,
};

/** Advice that guesses at where the value came from. */
const GUESSES: string[] = Object.values(FIND_THE_WRITER);
/** It holds for a value that came from the host as it is, and for any NaN. */
const ABOUT_THE_DATA: string[] = Object.values(FRAMEWORK_ADVICE);

function placeOf({ writer, at }: WriterStep, side: "host" | "device" = "host"): string {
  const host = placeText(userFrame(writer?.stack));
  const place = side === "device" ? (placeText(at) ?? host) : (host ?? placeText(at));
  if (place || !writer) return place ? ` at \`${place}\`` : "";
  if (writer.kind === "kernel") return ` in \`${briefKernelName(writer.name)}\``;
  return writer.kind === "fill" ? " by the memset" : ` from ${writer.name}`;
}

function flawAdvice(steps: WriterStep[]): string | undefined {
  const step = steps.find(({ writer, flaw }) => !writer || flaw);
  if (!step) return undefined;
  if (!step.flaw || step.flaw === "leftover")
    return "Write every element before it is read, or clear the buffer when it is made: `torch.empty` and `cudaMalloc` do not.";
  return FLAW_ADVICE[step.flaw](placeOf(step, step.flaw === "overrun" ? "device" : "host"));
}

const isUpload = (step: WriterStep | undefined): boolean => step?.writer?.name === COPY_NAMES.fromHost;

function originAdvice({ bits, element }: Cause & { bits?: object }, steps: WriterStep[]): string | undefined {
  const last = steps.at(-1);
  const maker = steps.find(({ made, source, writer }) => writer && made !== "kept" && (made !== "copied" || !source));
  if (!last || !maker) return undefined;
  if (element?.role === "counters")
    return maker.value === "0"
      ? "The counter began at 0, and outgrew the buffer. Test what the atomic returns against the buffer's size."
      : `Clear the counters before each launch. They still hold what was written${placeOf(maker)}.`;
  const other = steps.find(({ dtype }) => dtype) ?? (bits && maker);
  if (other)
    return `Give the write${placeOf(other, "device")} and this kernel the same type for that buffer, or each a buffer of its own.`;
  // A framework's kernel is not the user's to change.
  const orSkip = element?.role ? "" : ", or have the kernel test for such a value";
  if (isUpload(maker))
    return `The value came from the host as it is. Check the data that is copied${placeOf(maker)}${orSkip}.`;
  const hosts = isUpload(last) ? `, and the data that is copied${placeOf(last)}` : "";
  return `Check what is ${maker.made === "computed" ? "computed" : "written"}${placeOf(maker, "device")}${hosts}, against the range that this kernel needs.`;
}

export function adviceWith(cause: Cause, advice: string[], isGuarded: boolean): string[] {
  const { writers: steps = [], element } = cause;
  const isCorrupt =
    steps.some(({ flaw }) => flaw === "overrun" || flaw === "replaced") || ("bits" in cause && !lastWriter(steps));
  const guard = isCorrupt && !isGuarded ? [GUARD_ADVICE] : [];
  const flawed = flawAdvice(steps);
  const isGuess = (text: string) => GUESSES.includes(text) || ABOUT_THE_DATA.includes(text);
  if (flawed) return [flawed, ...guard, ...advice.filter((text) => !isGuess(text))];
  const own = element?.role === "probabilities" || !advice.some(isGuess) ? undefined : originAdvice(cause, steps);
  if (!own) return [...advice, ...guard];
  const isAsGiven = isUpload(steps.at(-1)) && !("bits" in cause) && steps.every(({ made }) => made !== "computed");
  const { partial } = steps.find((step) => step.partial) ?? {};
  const stale = partial
    ? [`If the write${placeOf({ writer: partial })} was to refresh the whole buffer, it falls short.`]
    : [];
  return [
    own,
    ...stale,
    ...advice.filter((text) => !GUESSES.includes(text) && (isAsGiven || !isGuess(text))),
    ...guard,
  ];
}
