/** Which of SCALE's and ROCm's switches a run sets. A variable that the user has set is left alone. */
import { join } from "node:path";
import type { Host } from "../../../host/files.js";
import type { Fact } from "../../../model/common.js";
import type { RunSettings } from "../../../platform/capture.js";
import { coresAreOff, findDebugAgent, hasKfd, isScaleActive, rocmVersion, scaleFolder } from "../installation.js";
import { loadAgent, savingOptions } from "./agent.js";
import { FILES } from "./files.js";

/** The label of the fact that tells `explain` where waves stopped. */
export const PRECISE_FACT = "precise memory faults";

export interface Arming {
  env: Record<string, string>;
  /** Shown before the run. */
  warnings: string[];
  /** Kept for the scene. */
  notes: string[];
  facts: Fact[];
}

function armScale({ env }: Host, { level }: RunSettings, folder: string): Partial<Arming> {
  // Each switch has had two names.
  const both = (name: string, value: string) =>
    env[`SCALE_${name}`] === undefined && env[`REDSCALE_${name}`] === undefined
      ? { [`SCALE_${name}`]: value, [`REDSCALE_${name}`]: value }
      : {};
  // 2 only prints each error.
  const exceptions = both("EXCEPTIONS", level === "detail" ? "1" : "2");
  const throws =
    exceptions.SCALE_EXCEPTIONS === "1"
      ? ["At level detail SCALE_EXCEPTIONS=1 makes every CUDA API error throw, even one that the program handles."]
      : [];
  return {
    env: {
      ...exceptions,
      ...(level !== "brief" && both("CRASH_REPORT_DETAILED", "1")),
      ...(level === "detail" && both("CRASH_DUMP", join(folder, FILES.scaleDump))),
    },
    warnings: throws,
    notes: throws,
  };
}

function agentOptions({ env }: Host, { level }: RunSettings, own: string[]): Partial<Arming> {
  const detail = level === "detail" ? ["--all", "--precise-memory"] : [];
  const options = env.ROCM_DEBUG_AGENT_OPTIONS ?? [...own, ...detail].join(" ");
  const precise = /(?:^|\s)(?:--precise-memory|-p)\b/.test(options);
  return {
    env: options ? { ROCM_DEBUG_AGENT_OPTIONS: options } : {},
    warnings:
      precise && !env.ROCM_DEBUG_AGENT_OPTIONS
        ? ["At level detail an AMD GPU waits for every memory access, so kernels run much slower."]
        : [],
    facts: precise ? [{ label: PRECISE_FACT, value: "on", share: "minimal" }] : [],
  };
}

function armCores(host: Host, { level, core }: RunSettings, folder: string, whyNoAgent: string): Partial<Arming> {
  const noAgent = `ROCm's debug agent was not loaded, so the kernel and line may be unknown: ${whyNoAgent}.`;
  if (coresAreOff(host)) return { notes: [noAgent, "No GPU core was written, since `ulimit -c` is 0."] };
  if (!core || host.env.HSA_COREDUMP_PATTERN) return { notes: [noAgent] };
  const light = level !== "detail" && host.env.HSA_ENABLE_LIGHTWEIGHT_COREDUMP === undefined;
  return {
    env: {
      HSA_COREDUMP_PATTERN: join(folder.replaceAll("%", "%%"), `${FILES.core}.%p`),
      ...(light && { HSA_ENABLE_LIGHTWEIGHT_COREDUMP: "1" }),
    },
    notes: [noAgent],
  };
}

/** The agent and a core both need the driver's one debug interface, and the agent says more. */
function armRocm(host: Host, settings: RunSettings, folder: string): Partial<Arming> | undefined {
  const tools = host.env.HSA_TOOLS_LIB;
  if (tools?.includes("debug-agent")) return agentOptions(host, settings, []);
  const agent = findDebugAgent(host);
  if (!agent && !hasKfd(host) && !rocmVersion(host)) return undefined;
  const cores = (whyNoAgent: string) => armCores(host, settings, folder, whyNoAgent);
  if (!agent) return cores("install it with `sudo apt-get install rocm-debug-agent`");
  if (tools) return cores("HSA_TOOLS_LIB loads another tool");
  if (!settings.probe) return cores("`--no-probe` keeps it out");
  const loading = loadAgent(host, agent, folder);
  if (loading.problem !== undefined) {
    return { ...cores(loading.problem), warnings: [`ROCm's debug agent is off: ${loading.problem}`] };
  }
  const options = agentOptions(host, settings, ["--disable-linux-signals", ...savingOptions(folder)]);
  return { ...options, env: { ...loading.env, ...options.env } };
}

/** Returns `undefined` on a machine with neither ROCm nor SCALE. */
export function planArming(host: Host, settings: RunSettings, folder: string): Arming | undefined {
  const parts = [
    scaleFolder(host) || isScaleActive(host) ? armScale(host, settings, folder) : undefined,
    // SCALE's runtime has a trap handler of its own, which ROCm's tools might displace.
    isScaleActive(host) ? undefined : armRocm(host, settings, folder),
  ].flatMap((part) => part ?? []);
  if (parts.length === 0) return undefined;
  const unwatched = settings.hangSeconds ? ["--hang does not watch AMD GPUs."] : [];
  return {
    env: Object.assign({}, ...parts.map(({ env }) => env)),
    warnings: [...parts.flatMap(({ warnings = [] }) => warnings), ...unwatched],
    notes: parts.flatMap(({ notes = [] }) => notes),
    facts: parts.flatMap(({ facts = [] }) => facts),
  };
}
