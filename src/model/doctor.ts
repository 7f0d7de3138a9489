/** What `doctor` finds. */
import type { Fact, Level, Vendor } from "./common.js";

export interface Problem {
  /** Stable, for scripts: "triton-overwritten". */
  id: string;
  /** An error breaks accelerator programs and makes `doctor` exit 1. A warning may be harmless. */
  severity: "error" | "warning";
  summary: string;
  /** What was seen. */
  evidence: string[];
  /** Shell commands, in order. A line that starts with `#` explains a step that has no command. */
  fix: string[];
}

export interface ToolOutput {
  /** Unique, and fit for a file name. */
  name: string;
  command: string[];
  status: "ok" | "failed" | "timeout";
  /** stdout, then stderr. */
  output: string;
}

/** What `run` can save on this machine for one vendor. */
export interface CaptureAbility {
  vendor: Vendor;
  /** The highest level that works. Absent when a scene would hold only the program's output. */
  level?: Level;
  /** What prevents more. */
  limits: string[];
}

export interface Inventory {
  facts: Fact[];
  /** Only the tools that are installed. */
  tools: ToolOutput[];
}

export interface Checkup extends Inventory {
  /** Errors first. */
  problems: Problem[];
  capture: CaptureAbility[];
  /** What could not be checked, and why. */
  notes: string[];
}
