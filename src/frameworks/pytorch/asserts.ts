/** Says what a failed assert in one of PyTorch's own kernels means: which element, its value and the valid range. */

import type { Evidence } from "../../execution/fault-inputs.js";
import type { Region } from "../../execution/record.js";
import type { KernelRun } from "../../execution/resolved-launch.js";
import { rowMajorStrides } from "../../formats/tensor/tensor.js";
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
  const { shape, strides = rowMajorStrides(shape ?? []), dtype, name } = owner?.buffer ?? {};
  if (owner && shape && dtype === view.dtype.name) {
    let left = Number(address - owner.start) / view.dtype.bytes;
    const index = shape.map(() => 0);
    for (const [axis, stride] of [...strides.entries()].sort((a, b) => b[1] - a[1])) {
      const at = stride > 0 ? Math.min(Math.floor(left / stride), (shape[axis] ?? 1) - 1) : 0;
      index[axis] = at;
      left -= at * stride;
    }
    if (left === 0) return { index, name };
  }
  return { index: [Number(address - view.address) / view.dtype.bytes] };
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

function elementCause(run: KernelRun, check: Check, { address, value, count }: BadElement): Cause {
  const { index, name } = indexInOwner(check, address, check.owner ?? run.regionAt?.(address));
  const { noun, kind } = subjectOf(check);
  const label = name ? `\`${name}[${index.join(", ")}]\`` : `element [${index.join(", ")}] of the ${noun}`;
  const others = count > 1 ? ` (one of ${count} that are not valid)` : "";
  return {
    kind,
    text: `${label} is ${value}${others}; ${rangeText(check)}`,
    element: { argument: check.view.argument, index, value },
  };
}

function meaningOf(run: KernelRun, checks: Check[], advice: string): AssertMeaning | undefined {
  for (const check of checks) {
    const element = findBadElement(run.read, check);
    if (element) {
      return {
        phrase: `failed an assert: ${subjectOf(check).phrase}`,
        cause: elementCause(run, check, element),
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

function messageMeaning(evidence: Evidence, run: KernelRun, message: string): AssertMeaning {
  const sampling = /^probability tensor contains|^invalid multinomial distribution/.test(message);
  const check = message.startsWith("probability") ? probabilityCheck(evidence, run) : undefined;
  const phrase = `failed an assert: \`${message.replaceAll("`", "")}\``;
  return (
    (check && meaningOf(run, [check], PROBABILITY_ADVICE)) ?? { phrase, advice: sampling ? [PROBABILITY_ADVICE] : [] }
  );
}

/** Undefined for a kernel that is not known, or when no element can be shown to be bad. */
export function explainAssert(evidence: Evidence, run: KernelRun, block: Dim3 | undefined): AssertMeaning | undefined {
  const message = assertMessage(run);
  if (message) return messageMeaning(evidence, run, message);
  const kernel = knownKernel(run.clues.symbol, run.parameters.length);
  try {
    return kernel && meaningOf(run, kernel.checks(new ArgumentReader(run, block)), kernel.advice);
  } catch (error) {
    if (error instanceof UnexpectedLayout) return undefined;
    throw error;
  }
}
