/** Which of CANN's switches decide what is dumped after an AI Core error, and where. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Level } from "../../../model/common.js";
import { orElse } from "../../../util/errors.js";

export const SCENE_OF_LEVEL: Record<Level, string> = {
  brief: "aic_err_brief_dump",
  norm: "aic_err_norm_dump",
  detail: "aic_err_detail_dump",
};

/** The `dump` section of the file that a program gives to `aclInit` or `aclmdlSetDump`. */
export interface AclDumpConfig {
  file: string;
  /** Absent where it asks only for other dumps, such as of a kernel's `printf`. */
  level?: Level;
  path?: string;
}

export interface DumpSettings {
  /** Absent when nothing switches dumps on. */
  dumps?: {
    level: Level;
    /** The variable or file that switched them on. */
    enabledBy: string;
    /** Dumps go to `extra-info/data-dump/<device>/` under it. */
    root: string;
    rootFrom: string;
  };
  /** The folder of `debug/plog` and `run/plog`. Absent when logs are printed in place of being written. */
  logRoot?: string;
  /** Settings that have no effect, or a harmful one, and why. */
  conflicts: string[];
}

function levelOfScene(scene: string | undefined): Level | undefined {
  return Level.options.find((level) => SCENE_OF_LEVEL[level] === scene);
}

/** Returns `undefined` for text that is no such file, or one that asks for no dump. */
export function parseAclDumpConfig(text: string, file: string): AclDumpConfig | undefined {
  return orElse(undefined, () => {
    const { dump_scene: scene, dump_path: path } = JSON.parse(text).dump;
    const level = scene === "lite_exception" ? "brief" : levelOfScene(scene);
    return typeof path === "string" ? { file, level, path } : level && { file, level };
  });
}

function firstSet(
  env: NodeJS.ProcessEnv,
  names: string[],
  cwd: string,
): { root: string; rootFrom: string } | undefined {
  const name = names.find((candidate) => env[candidate]);
  return name ? { root: resolve(cwd, env[name] ?? ""), rootFrom: name } : undefined;
}

function dumpsOf(env: NodeJS.ProcessEnv, cwd: string, config?: AclDumpConfig): DumpSettings["dumps"] {
  const chosen = firstSet(env, ["ASCEND_DUMP_PATH", "ASCEND_WORK_PATH"], cwd);
  const here = { root: cwd, rootFrom: "the working directory" };
  const level = levelOfScene(env.ASCEND_DUMP_SCENE);
  if (level) return { level, enabledBy: "ASCEND_DUMP_SCENE", ...(chosen ?? here) };
  const collected = firstSet(env, ["NPU_COLLECT_PATH"], cwd);
  if (collected) return { level: "norm", enabledBy: "NPU_COLLECT_PATH", ...collected };
  if (!config?.level) return undefined;
  const own = config.path ? { root: resolve(cwd, config.path), rootFrom: config.file } : here;
  return { level: config.level, enabledBy: config.file, ...(chosen ?? own) };
}

function logRootOf(env: NodeJS.ProcessEnv, cwd: string): string | undefined {
  if (env.ASCEND_LOG_PRINT_TO_STDOUT === "1" || env.ASCEND_SLOG_PRINT_TO_STDOUT === "1") return undefined;
  if (env.ASCEND_PROCESS_LOG_PATH) return resolve(cwd, env.ASCEND_PROCESS_LOG_PATH);
  if (env.ASCEND_WORK_PATH) return resolve(cwd, env.ASCEND_WORK_PATH, "log");
  return join(env.HOME || homedir(), "ascend", "log");
}

function conflictsOf(env: NodeJS.ProcessEnv, dumps: DumpSettings["dumps"], config?: AclDumpConfig): string[] {
  const conflicts: string[] = [];
  if (env.ASCEND_DUMP_SCENE && !levelOfScene(env.ASCEND_DUMP_SCENE)) {
    const scenes = Object.values(SCENE_OF_LEVEL).join(", ");
    conflicts.push(`ASCEND_DUMP_SCENE=${env.ASCEND_DUMP_SCENE} has no effect: it must be one of ${scenes}.`);
  }
  for (const other of [env.NPU_COLLECT_PATH && "NPU_COLLECT_PATH", config?.level && config.file]) {
    if (other && dumps && other !== dumps.enabledBy) conflicts.push(`${dumps.enabledBy} overrides ${other}.`);
  }
  for (const other of ["ASCEND_DUMP_PATH", "ASCEND_WORK_PATH"]) {
    if (env[other] && dumps && other !== dumps.rootFrom) {
      conflicts.push(`${dumps.rootFrom} overrides ${other} as the folder for dumps.`);
    }
  }
  if (env.ASCEND_GLOBAL_LOG_LEVEL === "4") {
    conflicts.push("ASCEND_GLOBAL_LOG_LEVEL=4 turns off the log that holds the error registers: set it to 3.");
  }
  return conflicts;
}

export function dumpSettings(env: NodeJS.ProcessEnv, cwd: string, config?: AclDumpConfig): DumpSettings {
  const dumps = dumpsOf(env, cwd, config);
  return { dumps, logRoot: logRootOf(env, cwd), conflicts: conflictsOf(env, dumps, config) };
}
