/** Why a fault happened, as data: a kind, its operands and a certainty. docs/reports.md tells how to add a kind. */

import * as v from "valibot";
import { DEADLOCK } from "./barriers.js";
import { Address, Count, Dim3, Flag, MaybeCount, MaybeText } from "./common.js";
import { Copy } from "./copy.js";
import { NonFiniteReason } from "./non-finite.js";
import { AccessKind, ChainStep, Element, Extent, Name, Scalar, Terms, Test } from "./operands.js";
import { Writer, WriterStep, WriterText } from "./writers.js";

/** Why a cause is only a suspect. docs/reports.md defines each. */
const Doubt = v.picklist([
  ...(["circumstantial", "rival-elements", "pooled-buffer", "long-stride", "unknown-size", "partial-proof"] as const),
  ...([
    "registers-differ",
    "buffer-written",
    "stores-unchecked",
    "unknown-condition",
    "no-registers",
    "earlier-launch",
    "other-fault",
    "stray-access",
  ] as const),
]);
export type Doubt = v.InferOutput<typeof Doubt>;

const COMMON = {
  certainty: v.picklist(["proven", "doubtful"]),
  doubt: v.optional(Doubt),
  element: v.optional(Element),
  chain: v.optional(v.array(ChainStep)),
  /** What wrote `element`, and so on back. */
  writers: v.optional(v.array(WriterStep)),
};

function kinds<const Kinds extends string[], Operands extends v.ObjectEntries>(names: Kinds, operands: Operands) {
  return v.object({ kind: v.picklist(names), ...COMMON, ...operands });
}

const { optional } = v;
const Text = v.string();
const POINTER = { pointer: optional(Scalar), value: MaybeText, line: MaybeCount, bytes: MaybeCount };

export const Cause = v.variant("kind", [
  kinds(["bad-index", "bad-value", "not-finite-input"], {
    // With no element, what was bad: arguments, the kernel's own constant, a logged value, or a framework's input.
    scalars: optional(v.array(Scalar)),
    constant: MaybeText,
    value: MaybeText,
    input: optional(v.picklist(["label", "row", "index", "bce-input", "bce-target", "probability"])),
    copy: optional(Copy),
    boundsLoop: Flag,
    invalidCount: MaybeText,
    // What the element's bits are in the type that its neighbours have too.
    bits: optional(v.object({ dtype: Text, scalars: v.array(Scalar) })),
    // What it had to be.
    test: optional(Test),
    range: optional(v.object({ count: Count, of: Text, first: MaybeText, last: Text, ignored: MaybeText })),
    bounds: optional(v.tuple([Text, Text])),
    extent: optional(Extent),
    indexed: optional(Extent),
  }),
  kinds(["int32-overflow"], { terms: Terms, value: Text, wrapped: Text }),
  kinds(["misaligned-offset"], {
    ...POINTER,
    access: AccessKind,
    alignment: Count,
    // The bytes that put it out of line, on `line`.
    terms: optional(Terms),
    // Of a bulk copy: which part of it is out of line.
    copy: optional(Copy),
    part: optional(v.picklist(["box", "map", "tile", "mbarrier"])),
  }),
  // It is blank, has another rank than the copy's `count` of coordinates, or `needed` more bytes than its buffer has.
  kinds(["bad-tensor-map"], {
    copy: Copy,
    count: MaybeCount,
    extent: optional(Extent),
    needed: optional(v.number()),
    available: MaybeCount,
  }),
  kinds(["barrier-deadlock"], DEADLOCK),
  kinds(["missing-bounds-check"], {
    guard: v.picklist(["mask", "bounds check"]),
    extent: optional(Extent),
    // From machine code: how far the index went, and the arguments that it was tested against.
    reached: optional(v.object({ unit: v.picklist(["byte", "element"]), value: Text })),
    scalars: optional(v.array(Scalar)),
    // A bulk copy that starts there, and is too long.
    copy: optional(Copy),
    // From Triton's interpreter.
    lanes: optional(v.object({ access: AccessKind, active: Count, outside: Count, masked: v.boolean() })),
  }),
  kinds(["wrong-layout"], {
    extent: Extent,
    // It has these strides, and only so many elements in memory; or it has this type, and is used as another.
    strides: optional(v.array(v.number())),
    count: MaybeCount,
    dtype: MaybeText,
    usedAs: MaybeText,
    // What the kernel made of `element`.
    value: MaybeText,
  }),
  kinds(["null-pointer"], { ...POINTER, page: optional(Address) }),
  kinds(["bad-pointer", "invalid-pointer", "use-after-free", "host-pointer", "wrong-device"], POINTER),
  kinds(["non-finite"], {
    reason: NonFiniteReason,
    operator: Text,
    inBackward: Flag,
    dtype: Text,
    // The operands and the exact result; the dtype's limit, or the constant at fault; the tensor that was already bad.
    scalars: optional(v.array(Scalar)),
    value: MaybeText,
    constant: MaybeText,
    buffer: optional(Name),
  }),
  kinds(["leak"], { buffer: Name, bytes: Count, count: Count, keepsGraphs: Flag }),
  kinds(["fragmentation"], { buffer: optional(Name), bytes: Count, needed: Count }),
  kinds(["crowded-device", "outside-pool", "large-request"], { bytes: Count, available: Count, mayBeOthers: Flag }),
  kinds(["too-large"], { held: v.picklist(["model", "activations"]), bytes: Count, available: Count }),
  kinds(["oom-kill"], { count: Count, available: MaybeCount }),
  kinds(["short-buffer"], { buffer: Name, bytes: Count, needed: Count }),
  kinds(["device-pointer"], { buffer: Name, space: Text }),
  kinds(["overlap"], { buffer: Name, other: Name }),
  kinds(["on-chip-memory"], { space: Text, needed: v.number(), available: v.number(), singleBuffered: Flag }),
  kinds(["absent-rank"], { ranks: v.array(Count), count: Count }),
  kinds(["stalled-rank", "wait-cycle"], { ranks: v.array(Count) }),
  kinds(["spin-wait"], { count: Count, value: MaybeText }),
  kinds(["stack-overflow", "collective-mismatch"], {}),

  // These are never more than suspects.
  kinds(["imprecise-pc", "wave-ran-on"], { place: Text }),
  kinds(["unfinished-kernel", "last-kernel", "other-fault-in-replay"], { kernel: MaybeText, place: MaybeText }),
  kinds(["later-kernels", "changed-arguments", "first-launch"], { count: Count, place: MaybeText }),
  kinds(["launch-sites"], { count: Count, places: v.array(Text) }),
  kinds(["race-or-hardware"], { count: Count, isExhaustive: Flag }),
  kinds(["unordered-work"], { kernel: Text, buffer: Name, otherKernel: MaybeText, place: MaybeText }),
  kinds(["unhealthy-gpu"], {}),
  kinds(["awaited-block"], { block: Dim3 }),
  kinds(["overrun"], { buffer: Name, bytes: v.number(), gap: v.number(), kernel: MaybeText, space: MaybeText }),
  kinds(["holds-non-finite"], { buffer: Name, nan: MaybeText, inf: MaybeText }),
  kinds(["near-limit"], { buffer: Name, value: Text, dtype: Text }),
  kinds(["not-contiguous", "inside-storage"], { buffer: Name, strides: optional(v.array(v.number())) }),
  kinds(["loaded-index"], { buffers: v.array(Name) }),
  kinds(["rank-without-dump", "rank-without-timeout", "idle-rank", "unfinished-call"], { ranks: v.array(Count) }),
  kinds(["earlier-error"], { ranks: v.array(Count), text: Text, place: Text }),
  kinds(["outlier", "failed-dump", "atomic-overflow", "uncleared-output", "failed-link", "unanswered-send"], {}),
  kinds(["tf32", "atomic-order", "program-race", "thread-race", "masked-load"], {}),

  // A log rule or the catalog of CUDA's names states these in words, which hold nothing of a tensor.
  kinds(["hint", "api-gap", "not-exported", "not-ported", "version-mismatch"], { text: Text }),
  kinds(["missing-header", "missing-library", "link-order"], { text: Text }),
]);
export type Cause = v.InferOutput<typeof Cause>;

/** A cause before its certainty is decided. */
export type Claim<Each = Cause> = Each extends Cause ? Omit<Each, "certainty" | "doubt"> : never;

/** Proven, unless there is a doubt. A suspect has no chain, since its steps are not proven either. */
export function decided(claim: Claim, doubt?: Doubt | false): Cause {
  const { chain: _, ...rest } = claim;
  return doubt ? { ...rest, certainty: "doubtful", doubt } : { ...claim, certainty: "proven" };
}

/** The suspects among some that may not apply. */
export function suspected(...claims: (Claim | false | undefined)[]): Cause[] {
  return claims.flatMap((claim) => (claim ? decided(claim, "circumstantial") : []));
}

export const hint = (text: string | undefined): Cause[] => suspected(!!text && { kind: "hint", text });

export const isProven = (cause: Cause | undefined): boolean => cause?.certainty === "proven";

/** A proven cause in words. A report that an older release saved has only this. */
export const CauseText = v.object({
  kind: v.string(),
  text: v.string(),
  element: v.optional(v.object({ argument: MaybeCount, index: v.array(Count), value: v.string() })),
  /** The steps from the bad element to the address, in order. */
  chain: v.optional(v.array(v.object({ text: v.string(), value: MaybeText, line: MaybeCount }))),
  /** What last wrote the element. */
  writer: v.optional(Writer),
  /** The steps from that write back to where the value came from. */
  trail: v.optional(v.array(WriterText)),
});
export type CauseText = v.InferOutput<typeof CauseText>;
