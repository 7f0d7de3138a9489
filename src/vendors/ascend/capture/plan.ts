/** Decides which of CANN's switches a run sets. What the user has set is never replaced. */
import { resolve } from "node:path";
import type { Level } from "../../../model/common.js";
import type { RunSettings } from "../../../platform/capture.js";
import type { NpuSmi } from "../health/npu-smi.js";
import { productOf } from "../products.js";
import { type AclDumpConfig, type DumpSettings, dumpSettings, SCENE_OF_LEVEL } from "./dump-settings.js";

export interface PlanRequest {
  env: Readonly<NodeJS.ProcessEnv>;
  cwd: string;
  settings: Pick<RunSettings, "level" | "levelIsDefault" | "core" | "buffers">;
  config?: AclDumpConfig;
  /** Where dumps go if the user has named no folder. */
  ownFolder: string;
  /** Slow, so it is called only for the detail level. */
  npuSmi(): NpuSmi;
}

export interface DumpPlan extends DumpSettings {
  env: Record<string, string>;
  /** Why the level is not the one that was asked for. */
  departures: string[];
  /** What the level costs or lacks. */
  cautions: string[];
}

const FIRST_DETAIL_DRIVER = 25;
const UNCAPPED = "CANN writes the failing kernel's tensors whole, and the size budget cannot cap them.";
const CAUTIONS: Record<Level, string> = {
  brief: UNCAPPED,
  norm: `${UNCAPPED} At \`norm\` it saves none for operators that the framework has not registered, which may include Triton's: use \`--level brief\` for those.`,
  detail: `${UNCAPPED} At \`detail\` it suspends the AI Core while it exports, which can disturb other processes on the device, and then kills the program.`,
};

/** Where the product is not known, CANN is left to decide: it falls back to brief by itself. */
function obstacleToDetail({ env, npuSmi }: PlanRequest): string | undefined {
  const { version = "", chips } = npuSmi();
  const product = productOf(chips[0]?.name ?? env.SOC_VERSION ?? "");
  if (product && !product.detail) return `\`detail\` works only on Atlas A2 and A3, and this is ${product.name}`;
  const isOld = Number.parseInt(version, 10) < FIRST_DETAIL_DRIVER;
  return isOld ? `\`detail\` needs driver 25.0.RC1 or later, and this is ${version}` : undefined;
}

function ownLevel(request: PlanRequest, departures: string[]): Level | undefined {
  const { level, levelIsDefault, core, buffers } = request.settings;
  if (!buffers) {
    departures.push(
      "Buffers were declined, so no Ascend dump is asked for or kept. torch_npu asks for its own, which CANN writes under `extra-info`.",
    );
    return undefined;
  }
  // torch_npu asks for `brief`, and our variable would outrank it with a level that skips unregistered operators.
  if (levelIsDefault) return "brief";
  const obstacle = level === "detail" && (core ? obstacleToDetail(request) : "Cores were declined");
  if (obstacle) departures.push(`${obstacle}, so the level is \`brief\`.`);
  return obstacle ? "brief" : level;
}

function usersDepartures(request: PlanRequest, { level, enabledBy }: NonNullable<DumpSettings["dumps"]>): string[] {
  const obstacle = level === "detail" && obstacleToDetail(request);
  return [
    ...(request.settings.levelIsDefault || level === request.settings.level
      ? []
      : [`${enabledBy} asks for \`${level}\`, and is kept in place of \`${request.settings.level}\`.`]),
    ...(obstacle ? [`${enabledBy} asks for \`detail\`, but ${obstacle}.`] : []),
  ];
}

export function planRun(request: PlanRequest): DumpPlan {
  const { env: users, cwd, config, ownFolder } = request;
  const before = dumpSettings(users, cwd, config);
  const env: Record<string, string> = users.TRITON_DISABLE_LINE_INFO ? {} : { TRITON_DISABLE_LINE_INFO: "0" };
  const departures = before.dumps ? usersDepartures(request, before.dumps) : [];
  const level = before.dumps?.level ?? ownLevel(request, departures);
  // Only the program knows whether it loads the file, so its choices are repeated in the variables.
  if (level && (!before.dumps || before.dumps.enabledBy === config?.file)) {
    env.ASCEND_DUMP_SCENE = SCENE_OF_LEVEL[level];
    // The variable also moves the file's other dumps, which must not land in a folder that we remove.
    const root = before.dumps?.root ?? (config?.path ? resolve(cwd, config.path) : ownFolder);
    if (!users.ASCEND_DUMP_PATH && !users.ASCEND_WORK_PATH) env.ASCEND_DUMP_PATH = root;
  }
  const after = before.dumps ? before : dumpSettings({ ...users, ...env }, cwd);
  const conflicts = [...new Set([...before.conflicts, ...after.conflicts])];
  return { ...after, conflicts, env, departures, cautions: level ? [CAUTIONS[level]] : [] };
}
