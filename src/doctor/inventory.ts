/** The machine's hardware, drivers and toolkits, for `doctor` and for scenes. */
import { machine as processor, release, type } from "node:os";
import { type Host, tryReadText } from "../host/files.js";
import { platforms } from "../inputs/platforms.js";
import type { Fact } from "../model/common.js";
import type { Inventory } from "../model/doctor.js";
import { factsOf } from "../model/facts.js";
import type { Health, Machine, Tool } from "../platform/health.js";
import { runTools } from "./tools.js";

export interface InventoryOptions extends Partial<Host> {
  /** Tools run in parallel, so this bounds the whole. */
  timeoutMs: number;
}

const LSPCI: Tool = {
  program: "lspci",
  args: ["-nn"],
  folders: ["/usr/sbin", "/sbin"],
  keep: /VGA compatible|3D controller|Display controller|Processing accelerators|Co-processor/,
};

export function loadHealth(): Promise<Health[]> {
  return Promise.all(platforms.flatMap((platform) => platform.health?.() ?? []));
}

export async function surveyMachine(healths: Health[], options: InventoryOptions): Promise<Machine> {
  const host = { env: options.env ?? process.env, root: options.root ?? "/" };
  const tools = [LSPCI, ...healths.flatMap((health) => health.tools?.(host) ?? [])];
  return { ...host, tools: await runTools(tools, host, options.timeoutMs) };
}

export function machineFacts(healths: Health[], machine: Machine): Fact[] {
  const distribution = /^PRETTY_NAME="?([^"\n]+)/m.exec(tryReadText(machine.root, "etc/os-release") ?? "")?.[1];
  return [
    ...factsOf({ system: [distribution, `${type()} ${release()}`, processor()].filter(Boolean).join(", ") }),
    ...healths.flatMap((health) => health.facts?.(machine) ?? []),
  ];
}

/** The facts suit any share level. The tools' raw output may name processes and serial numbers. */
export async function takeInventory(options: InventoryOptions): Promise<Inventory> {
  const healths = await loadHealth();
  const machine = await surveyMachine(healths, options);
  return { facts: machineFacts(healths, machine), tools: machine.tools };
}
