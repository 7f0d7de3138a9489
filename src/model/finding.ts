import { createHash } from "node:crypto";
import { uniqueBy } from "../util/lists.js";
import { type Cause, isProven } from "./cause.js";
import type { Finding } from "./report.js";

/** Hashes the parts that identify a bug. Give it nothing that changes between runs: no address, pid, host or folder. */
export function signatureOf(...parts: (string | number | undefined)[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
}

/** What a reader or a rule may say. It gives `causes`, and the words for them come later. */
export type OptionalFields = Partial<Omit<Finding, "cause" | "suspects">>;
export type FindingFields = Pick<Finding, "category" | "vendor" | "summary" | "signature"> & OptionalFields;

/** Fills in the lists that every finding has. */
export function newFinding(fields: FindingFields): Finding {
  const { evidence = [], advice = [], consequences = [], ...rest } = fields;
  return { ...rest, evidence, suspects: [], advice, consequences };
}

/** A finding keeps its own proven cause, if it has one, and lists no suspect twice. */
export function withCauses(finding: Finding, more: Cause[] = []): Finding {
  if (more.length === 0) return finding;
  const all = [...(finding.causes ?? []), ...more].sort((a, b) => Number(isProven(b)) - Number(isProven(a)));
  return { ...finding, causes: uniqueBy(all, (cause) => isProven(cause) || JSON.stringify(cause)) };
}
