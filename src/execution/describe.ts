/** The fields that every finding of a kernel has, whatever went wrong in it. */
import { basename } from "node:path";
import { functionName } from "../formats/demangle.js";
import type { Frame } from "../model/common.js";
import { factsOf } from "../model/facts.js";
import { userFrame } from "../model/frames.js";
import { briefKernelName } from "../model/kernel.js";
import type { Finding } from "../model/report.js";
import { hex } from "../util/units.js";
import type { Device } from "../vendors/nvidia/dump/device.js";
import { describeArguments } from "./arguments.js";
import { attempt, type Evidence } from "./fault-inputs.js";
import { agreed, launchesAround } from "./matching.js";
import type { KernelRun } from "./resolved-launch.js";

const MAX_PLACES = 4;

/** A kernel's name for a sentence. Template arguments can run to pages, and `kernel.name` keeps them. */
export function nameInText(symbol: string | undefined): string {
  if (symbol === undefined) return "a kernel";
  return `\`${briefKernelName(functionName(symbol).replaceAll("(anonymous namespace)::", ""))}\``;
}

/** Without namespaces and template arguments, which logs and symbols spell differently. */
export function bareName(name: string): string | undefined {
  return /(\w+)(?:<|$)/.exec(name)?.[1];
}

export function placeText({ file, line }: Frame): string | undefined {
  return file && line ? `${basename(file)}:${line}` : undefined;
}

/** The frames at a PC; none where no loaded code is known. */
export function framesAt(evidence: Evidence, device: Device, pc: bigint): Frame[] {
  const frames = attempt(evidence, () => device.moduleAt(pc)?.cubin.framesAt(pc)) ?? [];
  return frames.map((frame) => ({ ...frame, pc: hex(pc) }));
}

export function kernelFields(evidence: Evidence, run: KernelRun | undefined, device?: Device): Partial<Finding> {
  const launches = run?.launches ?? [];
  const stack = agreed(launches, (launch) => launch.stack);
  return {
    process: {
      device: device?.id,
      deviceName: device?.name,
      ...evidence.scene?.manifest.process,
      ...(stack?.length ? { stack } : {}),
    },
    kernel: run && {
      name: functionName(run.clues.symbol),
      symbol: run.clues.symbol,
      language: run.language,
      grid: run.grid,
      blockDim: run.blockDim,
      sharedBytes: agreed(launches, (launch) => launch.dynamicSharedBytes) || undefined,
      inGraph: agreed(launches, (launch) => launch.inGraph) || undefined,
    },
    arguments: run && attempt(evidence, () => describeArguments(run)),
    launches: launchesAround(evidence.recording?.launches ?? [], launches),
  };
}

/** A scene lists its environment itself. */
export function coreFields({ core, scene }: Evidence, device: Device): Partial<Finding> {
  const metadata = core?.metadata;
  const versions = {
    GPU: device.name,
    architecture: device.sm ? `sm_${device.sm}` : undefined,
    driver: metadata?.driver,
    CUDA: metadata?.cuda,
  };
  const environment = factsOf(versions);
  return scene ? { basis: "dump" } : { basis: "dump", time: metadata?.time?.toISOString(), environment };
}

function likeliestSuspect({ launches }: KernelRun, likeliest: KernelRun): string {
  const place = placeText(userFrame(likeliest.launches[0]?.stack ?? []) ?? {});
  return (
    `${launches.length} launches with different arguments may have met this fault, so only what they share is shown. ` +
    `It was probably the first${place ? `, from \`${place}\`` : ""}, which \`faultscene replay\` runs.`
  );
}

/** Says so when the launches that match differ in their arguments, or were made from different lines. */
export function launchSuspects(run: KernelRun | undefined, likeliest?: KernelRun): string[] {
  if (run && likeliest) return [likeliestSuspect(run, likeliest)];
  if (!run || agreed(run.launches, (launch) => launch.stack)) return [];
  const places = [...new Set(run.launches.flatMap((launch) => placeText(userFrame(launch.stack) ?? {}) ?? []))];
  if (places.length === 0) return [];
  const shown = places.slice(0, MAX_PLACES).map((place) => `\`${place}\``);
  return [
    `${run.launches.length} unfinished launches match. It was one from ${shown.join(" or ")}${places.length > MAX_PLACES ? ", or from elsewhere" : ""}.`,
  ];
}
