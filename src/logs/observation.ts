/** What a rule or a reader saw, before it is known whether that is a first cause, a repeat or a consequence. */
import type { Process } from "../model/common.js";
import type { RankEvent } from "../model/job.js";
import type { Category, Finding } from "../model/report.js";
import type { RuleRole } from "./rule.js";

export interface Reporter {
  process: Process;
  time?: string;
}

export interface Observation {
  /** As it was first seen. */
  finding: Finding;
  role: RuleRole;
  precedence: number;
  /** The rule's id. Absent for what a reader found. */
  rule?: string;
  rankState?: RankEvent["state"];
  followsAnyExit?: true;
  isIndirect?: true;
  file?: string;
  line?: number;
  clock?: string;
  /** How often it was seen. */
  count: number;
  /** Each process that reported it, the first one first. */
  reporters: Map<string, Reporter>;
  /** The scene that it lies in. */
  scene?: { folder: string; process: Process; created: string };
  /** The folders of later scenes with the same fault. */
  alsoIn?: Set<string>;
}

export const DEVICE_FAULTS = new Set<Category>([
  "memory-fault",
  "misaligned-address",
  "illegal-instruction",
  "device-assert",
  "trap",
  "hardware",
]);

/** A fault after which the device fails every later call of the process. */
export function isDeviceFault({ finding }: Observation): boolean {
  return DEVICE_FAULTS.has(finding.category);
}

export function isCollectiveKernel(name = ""): boolean {
  return /^(?:[nrh]ccl|msccl)/i.test(name);
}

export function ranksOf({ reporters }: Observation): number[] {
  return [...reporters.values()].flatMap(({ process }) => process.rank ?? []).sort((a, b) => a - b);
}

/** Whether `a` is known to have come before `b`: by their clocks, or else by their places in one file. */
export function cameBefore(a: Observation, b: Observation): boolean {
  if (a.clock && b.clock && a.clock !== b.clock) return a.clock < b.clock;
  return a.file !== undefined && a.file === b.file && (a.line ?? 0) < (b.line ?? 0);
}

/** Earliest first. Those with a clock are sorted among their own places, and the rest keep theirs. */
export function inTimeOrder(observations: Observation[]): Observation[] {
  const timed = observations.filter(({ clock }) => clock).sort((a, b) => (a.clock ?? "").localeCompare(b.clock ?? ""));
  let next = 0;
  return observations.map((observation) => (observation.clock && timed[next++]) || observation);
}
