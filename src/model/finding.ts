import { createHash } from "node:crypto";
import type { Finding } from "./report.js";

/** Hashes the parts that identify a bug. Give it nothing that changes between runs: no address, pid, host or folder. */
export function signatureOf(...parts: (string | number | undefined)[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
}

export type FindingFields = Pick<Finding, "category" | "vendor" | "summary" | "signature"> & Partial<Finding>;

/** Fills in the lists that every finding has. */
export function newFinding(fields: FindingFields): Finding {
  const { evidence = [], suspects = [], advice = [], consequences = [], ...rest } = fields;
  return { ...rest, evidence, suspects, advice, consequences };
}
