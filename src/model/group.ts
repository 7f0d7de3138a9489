/** What `group --json` prints. */
import type { Process, Vendor } from "./common.js";
import type { Category } from "./report.js";

export const GROUPING_SCHEMA = 1;

/** One fault in one scene or log: all that is counted, and all that is ever sent. */
export interface Occurrence {
  signature: string;
  category: Category;
  vendor: Vendor;
  summary: string;
  kernel?: string;
  /** ISO 8601. */
  time?: string;
  process: Omit<Process, "stack">;
  /** The scene, bundle or file. */
  path?: string;
  /** It is known from a loose log alone. */
  inLog?: boolean;
}

export interface FaultGroup extends Pick<Occurrence, "signature" | "category" | "vendor" | "summary" | "kernel"> {
  count: number;
  firstSeen?: string;
  lastSeen?: string;
  /** Most often first. */
  hosts: { host: string; count: number }[];
  /** The earliest few. */
  examples: string[];
}

/** A device or host on which unrelated kernels fault that seldom fault elsewhere. */
export interface SuspectMachine {
  host?: string;
  /** Its UUID or PCI address, or else its number. Absent when the whole host is suspected. */
  device?: string;
  kernels: string[];
  /** How many faults those kernels had on it. */
  count: number;
}

export interface Grouping {
  schema: typeof GROUPING_SCHEMA;
  /** How many scenes, bundles and files were read. */
  inputs: number;
  /** Most often first. */
  groups: FaultGroup[];
  suspects: SuspectMachine[];
  notes: string[];
}
