/** The fields that every finding of a kernel has, whatever went wrong in it. */

import { functionName } from "../formats/demangle.js";
import { type Cause, suspected } from "../model/cause.js";
import type { Frame, Process } from "../model/common.js";
import { userFrame } from "../model/frames.js";
import { briefKernelName } from "../model/kernel.js";
import type { Finding } from "../model/report.js";
import { baseName } from "../util/paths.js";
import { describeArguments } from "./arguments.js";
import { attempt, type FaultInputs } from "./fault-inputs.js";
import { agreed, launchesAround } from "./matching.js";
import type { ResolvedLaunch } from "./resolved-launch.js";

/** A kernel's name for a sentence. Template arguments can run to pages, and `kernel.name` keeps them. */
export function briefName(symbol: string): string {
  return briefKernelName(functionName(symbol).replaceAll("(anonymous namespace)::", ""));
}

export const nameInText = (symbol: string | undefined): string =>
  symbol === undefined ? "a kernel" : `\`${briefName(symbol)}\``;

export function placeText({ file, line }: Frame = {}): string | undefined {
  return file && line ? `${baseName(file)}:${line}` : undefined;
}

export function kernelFields(
  inputs: FaultInputs,
  launch: ResolvedLaunch | undefined,
  process?: Process,
): Partial<Finding> {
  const launches = launch?.candidates ?? [];
  const stack = agreed(launches, (each) => each.stack);
  return {
    process: { ...process, ...inputs.scene?.manifest.process, ...(stack?.length ? { stack } : {}) },
    kernel: launch && {
      name: functionName(launch.symbol),
      symbol: launch.symbol,
      language: launch.language,
      grid: launch.grid,
      blockDim: launch.blockDim,
      sharedBytes: agreed(launches, (each) => each.dynamicSharedBytes) || undefined,
      inGraph: agreed(launches, (each) => each.inGraph) || undefined,
    },
    arguments: launch && attempt(inputs, () => describeArguments(launch)),
    launches: launchesAround(inputs.record?.launches ?? [], launches),
  };
}

/** Says so when the launches that match differ in their arguments, or were made from different lines. */
export function launchSuspects(launch: ResolvedLaunch | undefined, likeliest?: ResolvedLaunch): Cause[] {
  const count = launch?.candidates.length ?? 0;
  const place = placeText(userFrame(likeliest?.candidates[0]?.stack));
  if (launch && likeliest) return suspected({ kind: "first-launch", count, place });
  if (!launch || agreed(launch.candidates, (each) => each.stack)) return [];
  const places = [...new Set(launch.candidates.flatMap(({ stack }) => placeText(userFrame(stack)) ?? []))];
  return suspected(places.length > 0 && { kind: "launch-sites", count, places });
}
