import { spawnSync } from "node:child_process";
import { existsSync, rmdirSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { attempt } from "es-toolkit/util";
import { findProgram, tryReadText } from "../../../host/files.js";
import type { CaptureSetup, Run } from "../../../platform/capture.js";
import { type NpuSmi, parseNpuSmi } from "../health/npu-smi.js";
import { type AclDumpConfig, parseAclDumpConfig } from "./dump-settings.js";
import { planRun } from "./plan.js";

const NPU_SMI_FOLDERS = ["/usr/local/sbin", "/usr/local/bin"];
const NPU_SMI_TIMEOUT_MS = 10_000;

/** A login node has CANN and no device, and a container's script may source CANN only later. */
function isAscendMachine({ env }: Run): boolean {
  return (
    Object.keys(env).some((name) => name.startsWith("ASCEND_") || name === "NPU_COLLECT_PATH") ||
    ["/dev/davinci_manager", "/usr/local/Ascend"].some(existsSync) ||
    findProgram("npu-smi", env, NPU_SMI_FOLDERS) !== undefined
  );
}

function askNpuSmi({ env }: Run): NpuSmi {
  const program = findProgram("npu-smi", env, NPU_SMI_FOLDERS);
  const options = { env, encoding: "utf8", timeout: NPU_SMI_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
  return parseNpuSmi((program && spawnSync(program, ["info"], options).stdout) || "");
}

/** The file that torch_npu or the program is given, or the one that CANN's samples load. */
function aclConfigOf({ command, cwd, env }: Run): AclDumpConfig | undefined {
  const named = command.filter((word) => word.endsWith(".json")).map((word) => word.replace(/^-[^=]*=/, ""));
  return (env.TORCH_ACL_INIT_CONFIG_PATH ? [env.TORCH_ACL_INIT_CONFIG_PATH] : [...named, "acl.json"])
    .map((file) => parseAclDumpConfig(tryReadText(resolve(cwd, file)) ?? "", file))
    .find(Boolean);
}

export const setUpCapture: CaptureSetup = async (run) => {
  if (!isAscendMachine(run)) return undefined;
  const { env, cwd, settings } = run;
  const out = resolve(cwd, settings.out);
  const hadOut = existsSync(out);
  // Beside the scenes, so that gigabytes of dumps are moved in and not copied. CANN makes the folder as it starts.
  const ownFolder = resolve(out, `.ascend-${hostname()}-${process.pid}`);
  const plan = planRun({ env, cwd, settings, config: aclConfigOf(run), ownFolder, npuSmi: () => askNpuSmi(run) });
  return {
    env: plan.env,
    warnings: [...plan.departures, ...plan.conflicts, ...plan.cautions],
    async finish(ending) {
      const { saveScene } = await import("./save.js");
      if (await saveScene(run, plan, ownFolder, ending)) rmSync(ownFolder, { recursive: true, force: true });
      // It fails if the folder holds a scene, or was never made.
      if (!hadOut) attempt(() => rmdirSync(out));
    },
  };
};
