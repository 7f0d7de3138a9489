/** ROCm's debug agent aborts a program in which it cannot start. So it is tried first, and loaded through probe/rocm. */
import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { findProgram, type Host, listFolder, tryReadText } from "../../../host/files.js";
import { nativePart } from "../../../host/native.js";
import { driverTargets, rocmFolder } from "../installation.js";
import { FILES } from "./files.js";

const TRIAL_MS = 10_000;
/** The driver lets only one process at a time debug these (`kfd_dbg_is_per_vmid_supported`). */
const ONE_PROCESS_TARGET = /^gfx(?:90[0-9c]|10\w\w)$/;
const OBSTACLES: Record<string, string> = {
  traced: "a debugger or tracer was attached",
  busy: "this GPU lets one process at a time have it",
  "other-runtime": "the program brings a ROCm whose debug interface is not the installed one's",
  broken: "it, or a library that it needs, does not load",
};

/** The agent splits its options at spaces, so with such a folder it prints to stderr. */
export function savingOptions(folder: string): string[] {
  if (/\s/.test(folder)) return [];
  return [
    `--output=${join(folder, `${FILES.waves}-%p.log`)}`,
    `--save-code-objects=${join(folder, FILES.codeObjects)}`,
  ];
}

const textsOf = (folder: string, prefix: string): string[] =>
  listFolder(folder).flatMap((name) => (name.startsWith(prefix) && tryReadText(folder, name)) || []);

function outcomesIn(folder: string): { outcome: string; version: string }[] {
  return textsOf(folder, FILES.outcome).map((text) => {
    const [outcome = "", version = ""] = text.trim().split(" ");
    return { outcome, version };
  });
}

type Loading = { env: Record<string, string>; problem?: undefined } | { problem: string };

/** Starts the runtime with the agent in `rocminfo`, so that if it aborts, it is not in the program. */
function tryAgent(host: Host, variables: Record<string, string>, folder: string): Loading {
  const program = findProgram("rocminfo", {}, [join(rocmFolder(host), "bin")]) ?? findProgram("rocminfo", host.env);
  if (!program) return { env: variables };
  mkdirSync(folder, { recursive: true });
  const options = savingOptions(folder).slice(0, 1).join(" ");
  const env = { ...host.env, ...variables, FAULTSCENE_ROCM_FOLDER: folder, ROCM_DEBUG_AGENT_OPTIONS: options };
  const { signal } = spawnSync(program, {
    env,
    cwd: folder,
    stdio: "ignore",
    timeout: TRIAL_MS,
    killSignal: "SIGKILL",
  });
  if (signal) {
    const said = /^rocm-debug-agent: error: (.{1,200})/m.exec(textsOf(folder, FILES.waves).join("\n"))?.[1];
    return { problem: `it stopped \`rocminfo\` (${said ?? signal})` };
  }
  const version = outcomesIn(folder).find(({ outcome }) => outcome === "loaded")?.version;
  return { env: { ...variables, ...(version && { FAULTSCENE_ROCM_TRIED_VERSION: version }) } };
}

/** The variables that load the agent, or why it must stay off. */
export function loadAgent(host: Host, agent: string, folder: string): Loading {
  const loader = nativePart("rocm");
  if (loader.path === undefined) return { problem: `its loader is missing, as ${loader.problem}` };
  const variables = {
    HSA_TOOLS_LIB: loader.path,
    HSA_ENABLE_DEBUG: host.env.HSA_ENABLE_DEBUG ?? "1",
    FAULTSCENE_ROCM_AGENT: agent,
    FAULTSCENE_ROCM_FOLDER: folder,
    ...(driverTargets(host).some((target) => ONE_PROCESS_TARGET.test(target)) && { FAULTSCENE_ROCM_ONE_PROCESS: "1" }),
  };
  return tryAgent(host, variables, join(folder, "trial"));
}

/** For a scene with no waves. */
export function whyNoWaves(folder: string): string[] {
  const outcomes = outcomesIn(folder);
  if (outcomes.length === 0) {
    return [
      "There are no waves, since ROCm's debug agent was never loaded. The runtime skips it under rocprofv3, and it does not reach another node or user.",
    ];
  }
  const obstacles = new Set(outcomes.flatMap(({ outcome }) => OBSTACLES[outcome] ?? []));
  return [...obstacles].map((why) => `A process ran without ROCm's debug agent, and so shows no waves: ${why}.`);
}
