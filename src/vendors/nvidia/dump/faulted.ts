import type { LaunchClues } from "../../../execution/matching.js";
import type { ByteSource } from "../../../formats/bytes.js";
import { Core } from "./core.js";
import { findFaults, gridOf, kernelAt, kernelOf } from "./fault.js";

/** The kernel that faulted or, in a core that was asked for, each one that was running. May throw `InputError`. */
export function faultedKernels(source: ByteSource): LaunchClues[] {
  const core = new Core(source);
  const [fault] = findFaults(core);
  if (fault) return [{ symbol: kernelOf(fault)?.symbol, running: gridOf(fault) }];
  return core.devices.flatMap((device) =>
    device.grids.map((grid) => ({ symbol: kernelAt(device, grid.entry)?.symbol, running: grid })),
  );
}
