/** Which of SCALE's and ROCm's switches a run sets. A variable that the user has set is left alone. */
import { join } from "node:path";
import type { Host } from "../../../host/files.js";
import type { Fact } from "../../../model/common.js";
import type { RunSettings } from "../../../platform/capture.js";
import { coresAreOff, findDebugAgent, hasKfd, isScaleActive, rocmVersion, scaleFolder } from "../installation.js";

/** The label of the fact that tells `explain` where waves stopped. */
export const PRECISE_FACT = "precise memory faults";

export const FILES = { waves: "waves", codeObjects: "code-objects", core: "gpucore", scaleDump: "scale-crash-dump" };

export interface Arming {
  env: Record<string, string>;
  /** Shown before the run. */
  warnings: string[];
  /** Kept for the scene. */
  notes: string[];
  facts: Fact[];
}

function armScale({ env }: Host, { level, onFault }: RunSettings, folder: string): Partial<Arming> {
  // Each switch has had two names.
  const both = (name: string, value: string) =>
    env[`SCALE_${name}`] === undefined && env[`REDSCALE_${name}`] === undefined
      ? { [`SCALE_${name}`]: value, [`REDSCALE_${name}`]: value }
      : {};
  const exceptions = both("EXCEPTIONS", onFault === "abort" ? "1" : "2");
  const throws =
    "SCALE_EXCEPTIONS=1 made every CUDA API error throw. For a program that causes some on purpose, set it to 2.";
  return {
    env: {
      ...exceptions,
      ...(level !== "brief" && both("CRASH_REPORT_DETAILED", "1")),
      ...(level === "detail" && both("CRASH_DUMP", join(folder, FILES.scaleDump))),
    },
    notes: exceptions.SCALE_EXCEPTIONS === "1" ? [throws] : [],
  };
}

function armAgent({ env }: Host, { level }: RunSettings, folder: string, agent: string): Partial<Arming> {
  if (env.HSA_TOOLS_LIB && !env.HSA_TOOLS_LIB.includes("debug-agent")) {
    return { notes: ["HSA_TOOLS_LIB loads another tool, so ROCm's debug agent was not loaded."] };
  }
  // The agent splits its options at spaces, so with such a folder it prints to stderr.
  const saved = [
    `--output=${join(folder, `${FILES.waves}-%p.log`)}`,
    `--save-code-objects=${join(folder, FILES.codeObjects)}`,
  ];
  const own = [
    "--disable-linux-signals",
    ...(/\s/.test(folder) ? [] : saved),
    ...(level === "detail" ? ["--all", "--precise-memory"] : []),
  ];
  const options = env.ROCM_DEBUG_AGENT_OPTIONS ?? own.join(" ");
  const precise = /(?:^|\s)(?:--precise-memory|-p)\b/.test(options);
  return {
    env: {
      HSA_TOOLS_LIB: env.HSA_TOOLS_LIB || agent,
      HSA_ENABLE_DEBUG: env.HSA_ENABLE_DEBUG ?? "1",
      ROCM_DEBUG_AGENT_OPTIONS: options,
    },
    warnings:
      precise && !env.ROCM_DEBUG_AGENT_OPTIONS
        ? ["At level detail an AMD GPU waits for every memory access, so kernels run much slower."]
        : [],
    facts: precise ? [{ label: PRECISE_FACT, value: "on", share: "minimal" }] : [],
  };
}

function armCores(host: Host, { level, core }: RunSettings, folder: string): Partial<Arming> {
  const noAgent =
    "ROCm's debug agent is not installed, so the kernel and line may be unknown: `sudo apt-get install rocm-debug-agent`.";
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
  const agent = findDebugAgent(host);
  if (agent) return armAgent(host, settings, folder, agent);
  return hasKfd(host) || rocmVersion(host) ? armCores(host, settings, folder) : undefined;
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
