/** The fields that every finding of a kernel has, whatever went wrong in it. */
import { basename } from "node:path";
import { functionName } from "../formats/demangle.js";
import type { Frame, Process } from "../model/common.js";
import { userFrame } from "../model/frames.js";
import { briefKernelName } from "../model/kernel.js";
import type { Finding } from "../model/report.js";

import { describeArguments } from "./arguments.js";
import { attempt, type FaultInputs } from "./fault-inputs.js";
import { agreed, launchesAround } from "./matching.js";
import type { ResolvedLaunch } from "./resolved-launch.js";

const MAX_PLACES = 4;

/** A kernel's name for a sentence. Template arguments can run to pages, and `kernel.name` keeps them. */
export function nameInText(symbol: string | undefined): string {
  if (symbol === undefined) return "a kernel";
  return `\`${briefKernelName(functionName(symbol).replaceAll("(anonymous namespace)::", ""))}\``;
}

export function placeText({ file, line }: Frame): string | undefined {
  return file && line ? `${basename(file)}:${line}` : undefined;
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

function likeliestSuspect({ candidates }: ResolvedLaunch, likeliest: ResolvedLaunch): string {
  const place = placeText(userFrame(likeliest.candidates[0]?.stack ?? []) ?? {});
  return (
    `${candidates.length} launches with different arguments may have met this fault, so only what they share is shown. ` +
    `It was probably the first${place ? `, from \`${place}\`` : ""}, which \`faultscene replay\` runs.`
  );
}

/** Says so when the launches that match differ in their arguments, or were made from different lines. */
export function launchSuspects(launch: ResolvedLaunch | undefined, likeliest?: ResolvedLaunch): string[] {
  if (launch && likeliest) return [likeliestSuspect(launch, likeliest)];
  if (!launch || agreed(launch.candidates, (each) => each.stack)) return [];
  const places = [...new Set(launch.candidates.flatMap((launch) => placeText(userFrame(launch.stack) ?? {}) ?? []))];
  if (places.length === 0) return [];
  const shown = places.slice(0, MAX_PLACES).map((place) => `\`${place}\``);
  return [
    `${launch.candidates.length} unfinished launches match. It was one from ${shown.join(" or ")}${places.length > MAX_PLACES ? ", or from elsewhere" : ""}.`,
  ];
}
