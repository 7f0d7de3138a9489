/** How a platform describes and checks an install. */

import type { Host } from "../host/files.js";
import type { PythonEnvironment } from "../host/python-environment.js";
import type { Fact, Vendor } from "../model/common.js";
import type { CaptureAbility, Problem, ToolOutput } from "../model/doctor.js";
import { countEach } from "../util/lists.js";

export interface Tool {
  /** The program's name, and by default the output's. */
  program: string;
  name?: string;
  args?: string[];
  /** Searched after the PATH. */
  folders?: string[];
  /** Keeps only the lines that match. */
  keep?: RegExp;
}

export interface Machine extends Host {
  tools: ToolOutput[];
}

export interface Install extends Machine {
  /** The vendors whose accelerators are here. */
  vendors: Vendor[];
  python?: PythonEnvironment;
}

export interface Health {
  vendor?: Vendor;
  tools?(host: Host): Tool[];
  /** Whether this vendor's hardware is here, working or not. */
  isPresent?(machine: Machine): boolean;
  facts?(machine: Machine): Fact[];
  /** Called on every machine, since a package may be installed for hardware that is absent. */
  problems(install: Install): Problem[];
  /** Called where the hardware is present. */
  capture?(install: Install): Omit<CaptureAbility, "vendor">;
}

export function toolOutput(machine: Machine, name: string): ToolOutput | undefined {
  return machine.tools.find((tool) => tool.name === name);
}

/** "8 x H100, L4". */
export function tally(names: string[]): string {
  return [...countEach(names)].map(([name, count]) => (count > 1 ? `${count} x ${name}` : name)).join(", ");
}

export function firstLine(output: string): string {
  return output.trim().split("\n", 1)[0]?.trim() ?? "";
}

/** Each gives a list of one, since a check returns a list. */
export function error(id: string, summary: string, fix: string[], evidence: string[] = []): Problem[] {
  return [{ id, severity: "error", summary, evidence, fix }];
}

export function warning(id: string, summary: string, fix: string[], evidence: string[] = []): Problem[] {
  return [{ id, severity: "warning", summary, evidence, fix }];
}
