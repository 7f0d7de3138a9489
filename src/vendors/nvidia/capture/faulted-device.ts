/** Which of a process's GPUs faulted, by the process's own numbers. A core has only the driver's. */

import { launchesOf, mayHaveFaulted } from "../../../execution/launches.js";
import { dumpBeganIn } from "../../../execution/probe-file.js";
import type { Process } from "../../../model/common.js";
import type { FaultedKernel } from "../dump/faulted.js";
import type { Greeting } from "./held.js";

/** Empty unless every launch that may have faulted ran on the same one. */
export function faultedDevice(greeting: Greeting, kernels: FaultedKernel[]): Pick<Process, "device" | "deviceId"> {
  const all = launchesOf(greeting);
  const mayBeGone = dumpBeganIn(greeting) && !kernels[0]?.grid;
  const open = all.filter((launch) => mayHaveFaulted(launch, mayBeGone));
  const named = open.filter((launch) => kernels.some(({ symbol }) => symbol === launch.symbol));
  const suspects = [named, open].find(({ length }) => length > 0) ?? all;
  const [device, ...others] = new Set(suspects.map((launch) => launch.device));
  if (device === undefined || others.length > 0) return {};
  return { device, deviceId: greeting.devices[device]?.replace(/(.{8})(.{4})(.{4})(.{4})/, "GPU-$1-$2-$3-$4-") };
}

/** A guess that needs no core, so that the rescue can start at once. */
export function likeliestDevice({ launches }: Greeting): number {
  return Math.max(0, (launches.findLast(({ finished }) => !finished) ?? launches.at(-1))?.device ?? 0);
}
