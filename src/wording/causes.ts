/** The one place where a cause becomes a sentence. A share level has already put `<value>` in what it withholds. */

import { type Cause, type CauseText, type Doubt, isProven } from "../model/cause.js";
import { type ChainStep, describeName, type Element } from "../model/operands.js";
import type { Finding } from "../model/report.js";
import { lastWriter } from "../model/writers.js";
import { describeRanks } from "../util/ranks.js";
import { formatBytes, plural } from "../util/units.js";
import { joined } from "../util/words.js";
import { describeDeadlock } from "./barriers.js";
import { badTensorMap, longCopy, misalignedCopy, negativeStore } from "./copies.js";
import { MEMORY_CLAUSES } from "./memory.js";
import { describeNonFinite } from "./non-finite.js";
import { describeElement, describeExtent, describeScalar, describeTerms, elementIs } from "./operands.js";
import { type CauseOf, SUSPECTS, type Wording } from "./suspects.js";
import { describeTrail } from "./writers.js";

const INPUTS = {
  label: "a target label is negative, or not below the number of classes",
  row: "an index is outside the table that it selects from, as with a token or position beyond an embedding's rows",
  index: "an index tensor holds a value outside the dimension that it indexes",
  "bce-input": "an input of binary cross-entropy is NaN, or outside 0 to 1",
  "bce-target": "a target of binary cross-entropy is NaN, or outside 0 to 1",
  probability: "the probabilities to sample from hold NaN, infinity or a negative value",
};

/** The other doubts are in the JSON only. */
const DOUBTS: Partial<Record<Doubt, string>> = {
  "registers-differ": "the registers in the core differ from those of the re-execution",
  "buffer-written": "the kernel also writes that buffer, so it may have held another value when it was read",
  "stores-unchecked": "the kernel ran too long to check whether it also writes that buffer",
  "unknown-condition": "the warp had exited, and a condition on the way to the access could not be worked out",
  "no-registers": "the warp had exited, so no registers confirm the re-execution",
  "other-fault": "that is so in the replay",
  "stray-access": "that access does not fault itself, but what it reads or overwrites can make a later one fault",
  "earlier-launch": "an earlier launch of the kernel could not be re-executed, and may have faulted first",
};

function whatWasBad({ element, scalars, constant, value, input }: CauseOf<"bad-index">): string {
  if (element) return elementIs(element);
  if (scalars) return scalars.map((scalar) => `${describeName(scalar)} is ${scalar.constant}`).join(" and ");
  if (constant) return `the index is the kernel's own constant ${constant}`;
  return input ? INPUTS[input] : `an index is ${value}`;
}

function describeRange({ count, of, first = "0", last, ignored }: NonNullable<CauseOf<"bad-index">["range"]>): string {
  if (count === 0) return `there are no ${of} to choose from`;
  return `with ${count} ${of}, the valid range is ${first} to ${last}${ignored ? `, or the ignore_index ${ignored}` : ""}`;
}

function describeBits({ dtype, scalars }: NonNullable<CauseOf<"bad-index">["bits"]>): string {
  const values = scalars.map(describeScalar).join(" and ");
  return scalars.length > 1 ? `two ${dtype}s, ${values}, read as one` : `the bits of the ${dtype} ${values}`;
}

function badValue(cause: CauseOf<"bad-index">): string {
  const { element, bits, boundsLoop, invalidCount, test, range, bounds, extent, indexed } = cause;
  const clauses = [
    whatWasBad(cause),
    bits && `, which is ${describeBits(bits)}`,
    boundsLoop && " and bounds the loop",
    invalidCount && ` (one of ${invalidCount} that are not valid)`,
    test && `, and must be ${test.relation} ${describeScalar(test.bound)}`,
    range && `; ${describeRange(range)}`,
    element?.role === "probabilities" && "; a probability must be finite and not negative",
    bounds && `; it must be at least ${bounds[0]} and below ${bounds[1]}`,
    extent && `; ${describeExtent(extent)}`,
    indexed && `; ${describeName(indexed)} has the shape [${indexed.shape?.join(", ")}]`,
  ];
  return joined(clauses, "");
}

/** `bytes` is how far past a boundary the pointer or the address lies, and `value` the offset from the pointer. */
function misalignment(cause: CauseOf<"misaligned-offset">): string {
  const { element, pointer, value, bytes = 0, access, alignment, terms, line } = cause;
  const needs = `${access === "atomic" ? "an" : "a"} ${access} of ${plural(alignment, "byte")} needs a multiple of ${alignment}`;
  if (pointer && !value)
    return `${describeName(pointer)} starts ${plural(bytes, "byte")} past a boundary, and ${needs}`;
  const where = value
    ? `the offset into ${describeName(pointer)} is ${value} ${value === "1" ? "byte" : "bytes"}`
    : `the address is ${bytes} past a boundary`;
  const term = terms && `an offset of ${describeTerms(terms)} bytes is added${line ? ` on line ${line}` : ""}`;
  const reason = element ? elementIs(element) : term;
  return `${reason ? `${reason}, so ` : ""}${where}; ${needs}`;
}

function missingCheck({ guard, extent, reached, scalars = [], lanes }: CauseOf<"missing-bounds-check">): string {
  const size = extent && describeExtent(extent);
  if (lanes) {
    const operation = { read: "load", write: "store", atomic: "atomic" }[lanes.access];
    const mask = lanes.masked ? "its mask lets too many through" : "no mask turns any off";
    const fall = lanes.outside === 1 ? "falls" : "fall";
    return `${size}; ${lanes.outside} of the ${operation}'s ${lanes.active} active lanes ${fall} outside it, and ${mask}`;
  }
  const tested = scalars.map(describeScalar).join(" and ");
  const passes = tested ? `the test against ${tested} lets it through` : `no ${guard} stops it`;
  return joined([`the index reaches ${reached?.unit} ${reached?.value} and ${passes}`, size], "; ");
}

function wrongLayout({ extent, strides, count = 0, dtype, usedAs, element, value }: CauseOf<"wrong-layout">): string {
  if (strides) {
    const held = `so only ${plural(count, "element")} in memory`;
    return `${describeExtent(extent)} with strides [${strides.join(", ")}], ${held}, and the kernel takes it to be contiguous`;
  }
  const outcome = element
    ? `${elementIs(element)}, and was read as ${value}`
    : "so it runs out before its last element";
  return `${describeName(extent)} holds ${dtype}, and the kernel takes it for ${usedAs}${element ? ":" : ","} ${outcome}`;
}

function whichPointer({ element, pointer, line }: CauseOf<"bad-pointer" | "null-pointer">): string {
  if (pointer) return describeName(pointer, "pointer");
  return element ? describeElement(element) : `a pointer that the kernel loaded${line ? ` on line ${line}` : ""}`;
}

function nullPointer(cause: CauseOf<"null-pointer">): string {
  if (cause.page) return "the address is in the first 4 KiB, as when a pointer is null";
  return `${whichPointer(cause)} is ${cause.bytes ? `a null pointer, but has ${formatBytes(cause.bytes)}` : "null"}`;
}

/** Each completes "because …". */
const CLAUSES: Wording<Exclude<Cause["kind"], keyof typeof SUSPECTS | Extract<Cause, { text: string }>["kind"]>> = {
  "bad-index": (cause) => (cause.copy ? negativeStore(cause, cause.copy) : badValue(cause)),
  "bad-value": badValue,
  "not-finite-input": badValue,
  "int32-overflow": ({ element, terms, value, wrapped }) =>
    `${element ? `${elementIs(element)}, and ` : ""}${describeTerms(terms)} is ${value}, which wraps to ${wrapped} in 32 bits`,
  ...MEMORY_CLAUSES,
  "non-finite": describeNonFinite,
  "misaligned-offset": (cause) => (cause.copy ? misalignedCopy(cause, cause.copy) : misalignment(cause)),
  "bad-tensor-map": badTensorMap,
  "barrier-deadlock": describeDeadlock,
  "missing-bounds-check": (cause) => (cause.copy ? longCopy(cause, cause.copy) : missingCheck(cause)),
  "wrong-layout": wrongLayout,
  "null-pointer": nullPointer,
  "bad-pointer": (cause) => `${whichPointer(cause)} is ${cause.value ?? cause.pointer?.constant}, which is no address`,
  "invalid-pointer": ({ pointer }) =>
    `${describeName(pointer)} ${pointer?.address ? `at ${pointer.address} ` : ""}could not be read from the device`,
  "use-after-free": (cause) => `${whichPointer(cause)} points to memory that had been freed before the launch`,
  "host-pointer": (cause) => `${whichPointer(cause)} points to host memory, which the GPU cannot reach`,
  "wrong-device": (cause) => `${whichPointer(cause)} points to memory of another GPU`,
  "short-buffer": ({ buffer, bytes, needed }) =>
    `${describeName(buffer)} has ${formatBytes(bytes)}, and its shape needs ${formatBytes(needed)}`,
  "device-pointer": ({ buffer, space }) =>
    `${buffer.name ? describeName(buffer) : "that memory"} is on ${space}, where the host cannot read or write it`,
  overlap: ({ buffer, other }) => `${describeName(buffer)} overlaps ${describeName(other)}`,
  "spin-wait": ({ element, count, value }) =>
    `${element && elementIs(element)}, and ${plural(count, "warp spins", "warps spin")} until it changes${value ? `; the loop compares it with ${value}` : ""}`,
  "stack-overflow": () => "the function's frame lies past the end of the thread's stack",
  "on-chip-memory": ({ space, needed, available }) =>
    `${space} overflow: ${needed} bits are required, and ${available} are available`,
  "absent-rank": ({ count, ranks }) =>
    `${count > 0 ? plural(count, "rank waits", "ranks wait") : "others wait"} in a call that cannot end without ${describeRanks(ranks)}`,
  "stalled-rank": ({ ranks }) =>
    `the device of ${describeRanks(ranks)} stopped getting through the work that it was given`,
  "wait-cycle": ({ ranks }) =>
    `each waits in a call that the next has not reached: rank ${[...ranks.slice(0, 8), ...(ranks.length > 8 ? ["…"] : []), ranks[0]].join(" → ")}`,
  "collective-mismatch": () => "every rank must call the same collectives, in the same order, with the same shapes",
};

const WORDING = { ...CLAUSES, ...SUSPECTS } as Record<string, (cause: Cause) => string>;

/** A kind that has no wording here was stated in words. */
const textOf = (cause: Cause): string => WORDING[cause.kind]?.(cause) ?? ("text" in cause ? cause.text : "");

function describeSuspect(cause: Cause): string {
  const [text, doubt] = [textOf(cause), cause.doubt && DOUBTS[cause.doubt]];
  if (cause.kind in SUSPECTS || "text" in cause) return text;
  if (cause.doubt === "circumstantial") return `${text}, which may be the cause.`;
  return `Possibly because ${text}${doubt ? ` (${doubt})` : ""}.`;
}

function describeStep({ step, terms = [] }: ChainStep, element: Element | undefined): string {
  if (step === "element") return element ? describeElement(element) : "an element";
  if (step === "arithmetic") return describeTerms(terms);
  return step === "index" ? "index made from it" : step === "wrap" ? "wrapped to 32 bits" : `address of the ${step}`;
}

export function describeCause(cause: Cause): CauseText {
  const { argument, index = [], value } = cause.element ?? {};
  const writer = lastWriter(cause.writers)?.writer;
  const chain = cause.chain?.map(({ step, terms, ...rest }) => ({
    text: describeStep({ step, terms }, cause.element),
    ...rest,
  }));
  return {
    kind: cause.kind,
    text: textOf(cause),
    ...(value !== undefined && { element: { argument, index, value } }),
    ...(chain && { chain }),
    ...(writer && { writer }),
    ...(cause.writers && { trail: describeTrail(cause.writers) }),
  };
}

/** Makes `cause` and `suspects` from `causes`. A finding that has no `causes` keeps its text. */
export function worded(finding: Finding): Finding {
  const { causes = [], ...rest } = finding;
  if (causes.length === 0) return rest;
  const cause = causes.find(isProven);
  const suspects = causes.filter((each) => !isProven(each)).map(describeSuspect);
  // A proven cause keeps its place among the fields, just after its words.
  const fields = Object.entries(finding).flatMap((field) => {
    return field[0] !== "causes" ? [field] : cause ? [["cause", describeCause(cause)], field] : [];
  });
  return { ...Object.fromEntries(fields), suspects, causes };
}
