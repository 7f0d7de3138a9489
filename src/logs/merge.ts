/** Merges two findings of one fault. */
import { isProven } from "../model/cause.js";
import type { Fact } from "../model/common.js";
import { withCauses } from "../model/finding.js";
import type { Finding } from "../model/report.js";
import { uniqueBy } from "../util/lists.js";
import { areDifferent } from "./process.js";

const MAX_EVIDENCE = 12;

/** `kept` wins where both have a field; `other` only fills what is missing. */
export function mergeFindings(kept: Finding, other: Finding): Finding {
  const { block, thread, causes, process: _, ...rest } = other;
  const merged: Finding = {
    ...withProcessOf(kept, other),
    ...Object.fromEntries(Object.entries(rest).filter(([key]) => kept[key as keyof Finding] === undefined)),
    vendor: kept.vendor === "none" ? other.vendor : kept.vendor,
    evidence: uniqueBy([...kept.evidence, ...other.evidence], ({ text }) => text).slice(
      0,
      Math.max(kept.evidence.length, MAX_EVIDENCE),
    ),
    consequences: uniqueBy([...kept.consequences, ...other.consequences], ({ summary }) => summary),
    advice: kept.advice.length > 0 ? kept.advice : other.advice,
  };
  // Many threads may fail, so one finding's thread does not go with another's block.
  if (!kept.thread && block && (!kept.block || String(kept.block) === String(block))) {
    Object.assign(merged, { block }, thread && { thread });
  }
  if (kept.facts && other.facts) merged.facts = mergeFacts(kept.facts, other.facts);
  if (kept.environment && other.environment) merged.environment = mergeFacts(kept.environment, other.environment);
  if (kept.kernel && other.kernel?.name === kept.kernel.name) merged.kernel = { ...other.kernel, ...kept.kernel };
  if (kept.compiler && other.compiler) merged.compiler = { ...other.compiler, ...kept.compiler };
  return withCauses(merged, causes?.filter(isProven));
}

export function withProcessOf(kept: Finding, { process }: Finding): Finding {
  // The process of a finding that follows waits is their root, and not the one that complained.
  if (kept.waits) return kept;
  return process && !areDifferent(kept.process, process) ? { ...kept, process: { ...process, ...kept.process } } : kept;
}

export function mergeFacts(kept: Fact[], other: Fact[]): Fact[] {
  const labels = new Set(kept.map(({ label }) => label.toLowerCase()));
  return [...kept, ...other.filter(({ label }) => !labels.has(label.toLowerCase()))];
}
