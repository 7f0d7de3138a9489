import type { ByteSource } from "../../../formats/bytes.js";
import type { Dim3 } from "../../../model/common.js";
import { Core } from "./core.js";
import type { Device, Grid } from "./device.js";
import { findFaults, gridOf, kernelAt, kernelOf } from "./fault.js";

export interface FaultedKernel {
  /** Mangled. */
  symbol?: string;
  /** The driver's number for the GPU. */
  device?: number;
  pci?: { bus: number; device: number };
  /** These three are absent when the faulting warp had exited. */
  grid?: Dim3;
  blockDim?: Dim3;
  parameters?: Buffer;
}

function describe(device: Device, symbol: string | undefined, grid: Grid | undefined): FaultedKernel {
  return {
    symbol,
    device: device.id,
    pci: device.pci,
    grid: grid?.size,
    blockDim: grid?.blockDim,
    parameters: grid?.parameters,
  };
}

/** The kernel that faulted or, in a core that was asked for, each one that was running. May throw `InputError`. */
export function faultedKernels(source: ByteSource): FaultedKernel[] {
  const core = new Core(source);
  const [fault] = findFaults(core);
  if (fault) return [describe(fault.device, kernelOf(fault)?.symbol.name, gridOf(fault))];
  return core.devices.flatMap((device) =>
    device.grids.map((grid) => describe(device, kernelAt(device, grid.entry)?.symbol.name, grid)),
  );
}
