/** The kinds of cause that are never proven, each a whole sentence that is worded as a guess. */
import type { Cause } from "../model/cause.js";
import { describeName } from "../model/operands.js";
import { describeRanks } from "../util/ranks.js";
import { formatBytes, plural } from "../util/units.js";
import { joined } from "../util/words.js";
import { elementIs } from "./operands.js";
import { dim3 } from "./phrases.js";

export type CauseOf<Kind, Each = Cause> = Each extends Cause ? (Kind extends Each["kind"] ? Each : never) : never;
export type Wording<Kinds extends string> = { [Kind in Kinds]: (cause: CauseOf<Kind>) => string };

const MAX_PLACES = 4;
const WAITING = "The others may have been waiting for";

function overrun({ buffer, bytes, gap, kernel, space }: CauseOf<"overrun">): string {
  const page = `the page is ${gap === 0 ? "right after" : `${formatBytes(gap)} past the end of`}`;
  return kernel === undefined
    ? `It may be an overrun: ${page} the ${formatBytes(bytes)} of ${space} memory at ${buffer.address}.`
    : `\`${kernel}\` may have overrun ${describeName(buffer)}: ${page} its allocation of ${formatBytes(bytes)}.`;
}

function launchSites({ count, places }: CauseOf<"launch-sites">): string {
  const shown = places.slice(0, MAX_PLACES).map((place) => `\`${place}\``);
  return `${count} unfinished launches match. It was one from ${shown.join(" or ")}${places.length > MAX_PLACES ? ", or from elsewhere" : ""}.`;
}

function raceOrHardware({ count, isExhaustive }: CauseOf<"race-or-hardware">): string {
  const ran = `${count > 1 ? `all ${count} launches` : "the launch"} ran clean on the saved inputs, on the same GPU`;
  const emulated = isExhaustive ? ", and those inputs lead no thread outside its buffers" : "";
  return `It may be a race, or a fault of the GPU: ${ran}${emulated}.`;
}

function unorderedWork({ kernel, buffer, otherKernel, place }: CauseOf<"unordered-work">): string {
  const other = `${otherKernel ? `\`${otherKernel}\`` : "a copy or fill"}${place ? ` from \`${place}\`` : ""}`;
  return `\`${kernel}\` makes addresses from ${describeName(buffer)}, which ${other} may have been writing on another stream, with no wait between them.`;
}

export const SUSPECTS = {
  "imprecise-pc": ({ place }) =>
    `The GPU did not record the faulting instruction. It may be shortly before \`${place}\`, where the warp stopped.`,
  "wave-ran-on": ({ place }) =>
    `The bad access is probably at or shortly before \`${place}\`: a wave runs on until it needs the result.`,
  "unfinished-kernel": ({ kernel, place }) =>
    `It may be ${kernel ? `\`${kernel}\`` : "a kernel that the probe could not see"}${place ? `, launched from \`${place}\`` : ""}.`,
  "other-fault-in-replay": ({ kernel, place }) =>
    `It may be \`${kernel}\`${place ? ` at \`${place}\`` : ""}, which faults when it is run again, though not just as the program did.`,
  "later-kernels": ({ count }) => `It may be any of ${plural(count, "later kernel")}.`,
  "last-kernel": ({ kernel }) =>
    `It may be \`${kernel}\`, the last kernel launched. AMD_SERIALIZE_KERNEL=3 would make that certain.`,
  "first-launch": ({ count, place }) =>
    `${count} launches with different arguments may have met this fault, so only what they share is shown. ` +
    `It was probably the first${place ? `, from \`${place}\`` : ""}, which \`faultscene replay\` runs.`,
  "launch-sites": launchSites,
  "awaited-block": ({ block }) => `Block ${dim3(block)} runs where no other does, so the others may be waiting for it.`,
  overrun,
  "race-or-hardware": raceOrHardware,
  "unordered-work": unorderedWork,
  "unhealthy-gpu": () => "The GPU may be at fault: it has had errors that no program can cause.",

  "holds-non-finite": ({ buffer, nan, inf }) =>
    `${describeName(buffer)} holds ${joined([nan && `${nan} NaN`, inf && `${inf} Inf`], " and ")}, which may have come from an earlier operator.`,
  outlier: ({ element }) => `${element && elementIs(element)}, far from the other values, and may be a bad index.`,
  "near-limit": ({ buffer, value, dtype }) =>
    `${describeName(buffer)} holds ${value}, near the limit of ${dtype}, and may have overflowed.`,
  "changed-arguments": ({ count }) =>
    `The argument block differs in ${plural(count, "word")} before and after the run, so something may have written over it.`,
  "failed-dump": () =>
    "CANN failed to dump the kernel's tensors, so the address of one may be bad, and zeros may stand for its values.",
  "atomic-overflow": () =>
    "The log has `dha status 1`: an atomic addition may have overflowed, in this kernel or another on the device.",
  "uncleared-output": () => "The kernel adds to its output, which the framework may not have zeroed first.",

  "not-contiguous": ({ buffer, strides }) =>
    `The kernel may take ${describeName(buffer)} for contiguous, but its strides are (${strides?.join(", ")}).`,
  "loaded-index": ({ buffers }) =>
    `The offset may come from an index in ${buffers.map((buffer) => describeName(buffer)).join(" or ")}.`,
  "inside-storage": ({ buffer }) =>
    `${describeName(buffer)} is a view, and the access stays in its storage, so it may be meant.`,
  tf32: () =>
    'TF32 may be the cause: a float32 `tl.dot` keeps only 10 bits of each input unless its input precision is "ieee", and the errors are of that size.',
  "atomic-order": () =>
    "The kernel uses atomics, whose order differs on the device, so the result may depend on that order.",
  "program-race": () =>
    "Programs may race: the interpreter runs them one after another, so one that reads or writes what another writes is right only there.",
  "thread-race": () =>
    "Threads may race inside a program: a load of what the same program has stored needs `tl.debug_barrier()` between the two.",
  "masked-load": () =>
    "A masked load without `other=` may be used: it gives 0 in the interpreter, and anything on the device.",

  "rank-without-dump": ({ ranks }) => `${WAITING} ${describeRanks(ranks)}: a process that has died writes no dump.`,
  "rank-without-timeout": ({ ranks }) => `${WAITING} ${describeRanks(ranks)}, of which no timeout is logged.`,
  "idle-rank": ({ ranks }) => `${WAITING} ${describeRanks(ranks)}, in whose dump no call is unfinished.`,
  "unfinished-call": ({ ranks }) =>
    `No rank is missing from the call, so ${ranks.length > 1 ? "one of " : ""}${describeRanks(ranks)} may be stuck in an earlier kernel.`,
  "earlier-error": ({ ranks, text, place }) =>
    `${WAITING} ${describeRanks(ranks) || "another process"}: ${text} (${place})`,
  "unanswered-send": () => "The link may have failed, or the process at its other end may have ended.",
  "failed-link": () => "All were in the call at once, so a link between them or one of their devices may have failed.",
} satisfies Partial<Wording<Cause["kind"]>>;
