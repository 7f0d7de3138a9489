/** Says what a failed assert in one of PyTorch's own kernels means: which element, its value and the valid range. */

import type { FaultInputs } from "../../execution/fault-inputs.js";
import type { Region } from "../../execution/record.js";
import type { ResolvedLaunch } from "../../execution/resolved-launch.js";
import { indexAtOffset } from "../../formats/tensor/tensor.js";
import type { Dim3 } from "../../model/common.js";
import type { Cause } from "../../model/kernel.js";
import { ArgumentReader, type Check, UnexpectedLayout } from "./check.js";
import { knownKernel, PROBABILITY_ADVICE } from "./kernels.js";
import { assertMessage, probabilityCheck } from "./sampling.js";
import { type BadElement, findBadElement } from "./search.js";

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

function subjectOf({ valid }: Check): { noun: string; phrase: string; kind: string } {
  if (typeof valid === "string") {
    return { noun: "probabilities", phrase: "a probability is not valid", kind: "bad-value" };
  }
  if (valid.of === "classes") return { noun: "labels", phrase: "a label is out of range", kind: "bad-index" };
  return { noun: "indices", phrase: "an index is out of range", kind: "bad-index" };
}

function rangeText({ valid }: Check): string {
  if (typeof valid === "string") return "a probability must be finite and not negative";
  const { from, below, of, ignored } = valid;
  if (below === 0) return `there are no ${of} to choose from`;
  return `with ${below} ${of}, the valid range is ${from} to ${below - 1}${ignored === undefined ? "" : `, or the ignore_index ${ignored}`}`;
}

function elementCause(launch: ResolvedLaunch, check: Check, { address, value, count }: BadElement): Cause {
  const { index, name } = indexInOwner(check, address, check.owner ?? launch.regionAt?.(address));
  const { noun, kind } = subjectOf(check);
  const label = name ? `\`${name}[${index.join(", ")}]\`` : `element [${index.join(", ")}] of the ${noun}`;
  const others = count > 1 ? ` (one of ${count} that are not valid)` : "";
  return {
    kind,
    text: `${label} is ${value}${others}; ${rangeText(check)}`,
    element: { argument: check.view.argument, index, value },
  };
}

function meaningOf(launch: ResolvedLaunch, checks: Check[], advice: string): AssertMeaning | undefined {
  for (const check of checks) {
    const element = findBadElement(launch.read, check);
    if (element) {
      return {
        phrase: `failed an assert: ${subjectOf(check).phrase}`,
        cause: elementCause(launch, check, element),
        advice: [advice],
      };
    }
  }
  // With no saved bytes the value is lost, but the block may still tell which element it was.
  const check = checks.find(({ position }) => position !== undefined);
  if (!check) return undefined;
  const { noun, phrase, kind } = subjectOf(check);
  const text = `element [${check.position}] of the ${noun} is not valid; ${rangeText(check)}`;
  return { phrase: `failed an assert: ${phrase}`, cause: { kind, text }, advice: [advice] };
}

function messageMeaning(inputs: FaultInputs, launch: ResolvedLaunch, message: string): AssertMeaning {
  const sampling = /^probability tensor contains|^invalid multinomial distribution/.test(message);
  const check = message.startsWith("probability") ? probabilityCheck(inputs, launch) : undefined;
  const phrase = `failed an assert: \`${message.replaceAll("`", "")}\``;
  return (
    (check && meaningOf(launch, [check], PROBABILITY_ADVICE)) ?? {
      phrase,
      advice: sampling ? [PROBABILITY_ADVICE] : [],
    }
  );
}

/** Undefined for a kernel that is not known, or when no element can be shown to be bad. */
export function explainAssert(
  inputs: FaultInputs,
  launch: ResolvedLaunch,
  block: Dim3 | undefined,
): AssertMeaning | undefined {
  const message = assertMessage(launch);
  if (message) return messageMeaning(inputs, launch, message);
  const kernel = knownKernel(launch.symbol, launch.parameters.length);
  try {
    return kernel && meaningOf(launch, kernel.checks(new ArgumentReader(launch, block)), kernel.advice);
  } catch (error) {
    if (error instanceof UnexpectedLayout) return undefined;
    throw error;
  }
}
