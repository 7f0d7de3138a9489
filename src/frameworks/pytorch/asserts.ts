/** Says what a failed assert in one of PyTorch's own kernels means: which element, its value and the valid range. */

import type { FaultInputs } from "../../execution/fault-inputs.js";
import { type OtherType, otherTypeAt } from "../../execution/other-type.js";
import type { Region } from "../../execution/record.js";
import type { ResolvedLaunch } from "../../execution/resolved-launch.js";
import { indexAtOffset } from "../../formats/tensor/tensor.js";
import { FIND_THE_WRITER } from "../../model/advice.js";
import { type Cause, type Doubt, decided } from "../../model/cause.js";
import type { Dim3 } from "../../model/common.js";
import type { Element } from "../../model/operands.js";
import type { Finding } from "../../model/report.js";
import { hex } from "../../util/units.js";
import { ArgumentReader, type Check, type IndexRange, UnexpectedLayout } from "./check.js";
import { type CompiledCheck, compiledCheck } from "./compiled-asserts.js";
import { ADVICE, CLOSURE, knownKernel } from "./kernels.js";
import { assertMessage, probabilityCheck } from "./sampling.js";
import { findBadElement } from "./search.js";

export interface AssertMeaning {
  /** Follows the kernel's name in the summary. */
  phrase: string;
  cause?: Cause;
  advice: string[];
}

/** The index in the program's own tensor, or with no shape known, the count of elements from the kernel's pointer. */
function indexInOwner({ view }: Check, address: bigint, owner: Region | undefined): { index: number[]; name?: string } {
  const offsetFrom = (start: bigint) => Number(address - start) / view.dtype.bytes;
  const index = owner?.buffer.dtype === view.dtype.name && indexAtOffset(owner.buffer, offsetFrom(owner.start));
  return index ? { index, name: owner.buffer.name } : { index: [offsetFrom(view.address)] };
}

const PHRASES = {
  probabilities: "failed an assert: a probability is not valid",
  labels: "failed an assert: a label is out of range",
  indices: "failed an assert: an index is out of range",
};

function rangeOperand({ from, below, count = below, of, ignored }: IndexRange) {
  const first = from ? String(from) : undefined;
  return { count: Math.max(count, 0), of, first, last: String(below - 1), ignored: ignored?.toString() };
}

function meaningFrom(
  { valid }: Check,
  element: Element,
  advice: string,
  count = 1,
  bits?: OtherType["bits"],
): AssertMeaning {
  const role = typeof valid === "string" ? "probabilities" : valid.of === "classes" ? "labels" : "indices";
  const range = typeof valid !== "string" && rangeOperand(valid);
  const operands = { element: { ...element, role } as const, ...(count > 1 && { invalidCount: String(count) }) };
  const cause = decided(
    range ? { kind: "bad-index", ...operands, ...(bits && { bits }), range } : { kind: "bad-value", ...operands },
  );
  return { phrase: PHRASES[role], cause, advice: [advice] };
}

function meaningOf(launch: ResolvedLaunch, checks: Check[], advice: string): AssertMeaning | undefined {
  for (const check of checks) {
    const found = findBadElement(launch.read, check);
    if (!found) continue;
    const place = indexInOwner(check, found.address, check.owner ?? launch.regionAt?.(found.address));
    const location = { address: hex(found.address), dtype: check.view.dtype.name };
    const element = { ...place, argument: check.view.argument, value: found.value, location };
    const { valid, view } = check;
    const other =
      typeof valid === "object"
        ? otherTypeAt(
            launch,
            { ...found, bytes: view.dtype.bytes },
            (index) => index >= valid.from && index < valid.below,
          )
        : undefined;
    return meaningFrom(check, element, other?.advice ?? advice, found.count, other?.bits);
  }
  // With no saved bytes the value is lost, but the block may still tell which element it was.
  const check = checks.find(({ position }) => position !== undefined);
  return check?.position === undefined ? undefined : meaningFrom(check, { index: [check.position] }, advice);
}

function checksOf(launch: ResolvedLaunch, block?: Dim3): Check[] {
  try {
    return knownKernel(launch.symbol, launch.parameters.length)?.checks(new ArgumentReader(launch, block)) ?? [];
  } catch (error) {
    if (error instanceof UnexpectedLayout) return [];
    throw error;
  }
}

function messageMeaning(inputs: FaultInputs, launch: ResolvedLaunch, message: string): AssertMeaning {
  const sampling = /^probability tensor contains|^invalid multinomial distribution/.test(message);
  const check = message.startsWith("probability") ? probabilityCheck(inputs, launch) : undefined;
  const phrase = `failed an assert: \`${message.replaceAll("`", "")}\``;
  return (
    (check && meaningOf(launch, [check], ADVICE.probability)) ?? {
      phrase,
      advice: sampling ? [ADVICE.probability] : [],
    }
  );
}

/** Of several bad elements, one in a part of the tensor that the kernel skips may be harmless. */
function compiledMeaning(launch: ResolvedLaunch, check: CompiledCheck): AssertMeaning | undefined {
  const meaning = meaningOf(launch, [check], check.advice);
  const { cause } = meaning ?? {};
  const hasRivals = cause?.kind === "bad-index" && cause.invalidCount !== undefined && !check.readsInOrder;
  return meaning && hasRivals ? { ...meaning, cause: decided(cause, "rival-elements") } : meaning;
}

/** Undefined for a kernel that is not known, or when no element can be shown to be bad. */
export function explainAssert(
  inputs: FaultInputs,
  launch: ResolvedLaunch,
  block: Dim3 | undefined,
): AssertMeaning | undefined {
  const message = assertMessage(launch);
  if (message) return messageMeaning(inputs, launch, message);
  const compiled = compiledCheck(inputs, launch);
  if (compiled) return compiledMeaning(launch, compiled);
  const kernel = knownKernel(launch.symbol, launch.parameters.length);
  // The element is named here, so a run on the CPU would tell nothing new.
  const advice = { ...ADVICE, index: FIND_THE_WRITER.index };
  return kernel && meaningOf(launch, checksOf(launch, block), advice[kernel.input]);
}

/**
 * What a kernel's name alone says of its failed assert: on ROCm, PyTorch is built to call `abort()` and print nothing.
 * The launch's arguments add the valid range.
 */
export function explainAbort(
  name = "",
  doubt?: Doubt,
  launch?: ResolvedLaunch,
): Pick<Finding, "causes" | "advice"> | undefined {
  const { input, parameters } = knownKernel(name) ?? {};
  if (!input) return undefined;
  const valid = launch && parameters !== CLOSURE ? checksOf(launch)[0]?.valid : undefined;
  const range = typeof valid === "object" && { range: rangeOperand(valid) };
  const kind = input === "probability" ? "bad-value" : "bad-index";
  return { causes: [decided({ kind, input, ...range }, doubt)], advice: [ADVICE[input]] };
}
