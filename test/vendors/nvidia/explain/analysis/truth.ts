/** Holds a diagnosis against the "truth {json}" line that a fault program prints. */

import { isDeepStrictEqual } from "node:util";
import type { Finding } from "../../../../../src/model/report.js";
import { diagnose } from "../../../../../src/vendors/nvidia/explain/analysis/diagnose.js";
import { worded } from "../../../../../src/wording/causes.js";

/** A diagnosis with its `cause` and `suspects` as a report has them. */
export function diagnoseInWords(...input: Parameters<typeof diagnose>) {
  const { cause, advice, notes, ...rest } = diagnose(...input);
  const words = worded({ causes: cause && [cause], suspects: [] } as unknown as Finding);
  return { ...rest, cause: words.cause, suspects: words.suspects, advice, notes };
}
type Diagnosis = ReturnType<typeof diagnoseInWords>;

const FACTS: Record<string, (diagnosis: Diagnosis) => unknown> = {
  block: ({ block }) => block,
  thread: ({ thread }) => thread,
  access: ({ access }) => access?.kind,
  bytes: ({ access }) => access?.bytes,
  space: ({ access }) => access?.space,
  address: ({ access }) => access?.address,
  addressRange: ({ access }) => access?.address,
  argument: ({ access }) => access?.argument,
  cause: ({ cause }) => cause?.kind,
  badElement: ({ cause }) => cause?.element?.index,
  badValue: ({ cause }) => cause?.element && Number(cause.element.value),
};

function agrees(fact: string, found, wanted): boolean {
  if (fact === "addressRange") return BigInt(found) >= BigInt(wanted[0]) && BigInt(found) < BigInt(wanted[1]);
  const choices = fact === "badElement" && Array.isArray(wanted[0]) ? wanted : [wanted];
  return choices.some((choice) => isDeepStrictEqual(found, choice));
}

export function judge(output: string, diagnosis: Diagnosis) {
  const printed = JSON.parse(output.match(/^truth (.*)/m)![1]);
  const isIndex = printed.badElement && printed.category !== "misaligned-address";
  const truth = { ...(isIndex && { cause: "bad-index" }), ...printed };
  const facts = Object.keys(FACTS).filter((fact) => fact in truth);
  const absent = facts.filter((fact) => FACTS[fact](diagnosis) === undefined);
  const wrong = facts.filter((fact) => !absent.includes(fact) && !agrees(fact, FACTS[fact](diagnosis), truth[fact]));
  return { facts, absent, wrong };
}
