/** Which of a process's GPUs faulted, by the process's own numbers. A core has only the driver's. */

import { launchesOf } from "../../../execution/launches.js";
import { agreed, type LaunchClues, matchLaunches } from "../../../execution/matching.js";
import { dumpBeganIn } from "../../../execution/probe-file.js";
import type { Process } from "../../../model/common.js";
import type { HeldRecord } from "./held.js";
import { deviceId } from "./worker-environment.js";

/** Empty unless every launch that may have faulted ran on the same one. */
export function faultedDevice(record: HeldRecord, kernels: LaunchClues[]): Pick<Process, "device" | "deviceId"> {
  const all = launchesOf(record);
  const open = matchLaunches(all, {}, dumpBeganIn(record) && !kernels[0]?.running);
  const named = kernels.flatMap((kernel) => (kernel.symbol ? matchLaunches(open, kernel) : []));
  const suspects = [named, open].find(({ length }) => length > 0) ?? all;
  const device = agreed(suspects, (launch) => launch.device);
  if (device === undefined) return {};
  const uuid = record.devices[device];
  return { device, deviceId: uuid && deviceId(uuid) };
}

/** A guess that needs no core, so that the rescue can start at once. */
export function likeliestDevice({ launches }: HeldRecord): number {
  return Math.max(0, (launches.findLast(({ finished }) => !finished) ?? launches.at(-1))?.device ?? 0);
}
