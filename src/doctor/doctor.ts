/** Checks the machine and one Python environment. */
import { pythonFacts } from "../frameworks/python/health.js";
import { nativePart } from "../host/native.js";
import type { CaptureAbility, Checkup, Problem, ToolOutput } from "../model/doctor.js";
import type { Health, Install } from "../platform/health.js";
import { shellQuote } from "../util/shell.js";
import { type InventoryOptions, loadHealth, machineFacts, surveyMachine } from "./inventory.js";
import { openPython } from "./python.js";

/** Long enough for a healthy tool, and short enough that a hung one leaves the whole check under 2 s. */
const DEFAULT_TIMEOUT_MS = 1500;

export interface DoctorOptions extends Partial<InventoryOptions> {
  /** An interpreter, or the folder of a virtual environment. By default, the one that `python` starts. */
  python?: string;
}

function silentTool({ command }: ToolOutput, timeoutMs: number): Problem {
  return {
    id: "tool-timeout",
    severity: "warning",
    summary: `${command[0]} gave no answer in ${timeoutMs / 1000} s: its driver is slow to start, or hung`,
    evidence: [command.map(shellQuote).join(" ")],
    fix: ["faultscene doctor --timeout 30", "# If it still gives none:", "sudo dmesg | faultscene explain -"],
  };
}

function captureOf(healths: Health[], install: Install): CaptureAbility[] {
  const devices = healths.flatMap(({ vendor, capture }) =>
    vendor && capture && install.vendors.includes(vendor) ? [{ vendor, ...capture(install) }] : [],
  );
  const abilities: CaptureAbility[] =
    devices.length > 0 ? devices : [{ vendor: "none", limits: ["No accelerator was found."] }];
  const { problem } = nativePart("launcher", { dryRun: true });
  const noOutput = problem ? [`The program's output is not recorded: the launcher is missing, as ${problem}.`] : [];
  return abilities.map((ability) => ({ ...ability, limits: [...ability.limits, ...noOutput] }));
}

export async function doctor(options: DoctorOptions = {}): Promise<Checkup> {
  const { env = process.env, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const healths = await loadHealth();
  const [machine, { python, note }] = await Promise.all([
    surveyMachine(healths, { ...options, timeoutMs }),
    openPython(options.python, env, timeoutMs),
  ]);
  const vendors = healths.flatMap((health) => (health.vendor && health.isPresent?.(machine) ? [health.vendor] : []));
  const install: Install = { ...machine, vendors, python };
  const silent = machine.tools.filter(({ status }) => status === "timeout");
  const problems = [
    ...healths.flatMap((health) => health.problems(install)),
    ...new Map(silent.map((tool) => [tool.command[0], silentTool(tool, timeoutMs)])).values(),
  ];
  return {
    problems: problems.toSorted((a, b) => a.severity.localeCompare(b.severity)),
    facts: [...machineFacts(healths, machine), ...(python ? pythonFacts(python) : [])],
    capture: captureOf(healths, install),
    tools: machine.tools,
    notes: note ? [note] : [],
  };
}
