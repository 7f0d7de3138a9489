/** Finds the warp that a core was taken for. */

import type { Dim3 } from "../../../model/common.js";
import { sole } from "../../../util/lists.js";
import type { Cubin } from "../isa/cubin.js";
import type { Core } from "./core.js";
import type { Device, Grid } from "./device.js";
import { ASSERT_CODE } from "./exceptions.js";
import type { Block, Lane, Multiprocessor, Warp } from "./threads.js";

export interface Fault {
  device: Device;
  multiprocessor: Multiprocessor;
  /** A `CUDBGException_t`. A trap has none. */
  code?: number;
  /** The instruction to blame, where the core proves one. */
  pc?: bigint;
  /** Absent when the warp had exited before the core was taken, or its tables are lost. */
  resident?: {
    block: Block;
    warp: Warp;
    lanes: Lane[];
    /** The lanes that stopped. A bad access marks every lane of its warp. */
    stopped: [Lane, ...Lane[]];
  };
}

export interface LoadedKernel {
  symbol: string;
  entry: bigint;
  code: Cubin;
}

const DEFAULT_INSTRUCTION_BYTES = 16;

/** An assert or a trap stops its lanes just past itself, and a call returns there. */
export function instructionBefore(device: Device, pc: bigint): bigint {
  return pc - BigInt(device.instructionBytes || DEFAULT_INSTRUCTION_BYTES);
}

function warpFault(device: Device, multiprocessor: Multiprocessor, block: Block, warp: Warp): Fault | [] {
  const lanes = warp.lanes();
  const marked = lanes.filter((lane) => lane.exception !== 0);
  const code = marked[0]?.exception ?? ((warp.errorPc !== undefined && multiprocessor.exception) || undefined);
  if (code === undefined && !warp.stopped) return [];
  const suspects = marked.length > 0 ? marked : lanes;
  const active = suspects.filter((lane) => lane.active);
  const [first, ...others] = active.length > 0 ? active : suspects;
  if (!first) return [];
  const precise = code === undefined || code === ASSERT_CODE;
  return {
    device,
    multiprocessor,
    code,
    pc: precise ? instructionBefore(device, first.pc) : warp.errorPc,
    resident: { block, warp, lanes, stopped: [first, ...others] },
  };
}

function faultsOn(device: Device, multiprocessor: Multiprocessor, wanted: (warp: Warp) => boolean): Fault[] {
  const faults = multiprocessor.blocks().flatMap((block) =>
    block
      .warps()
      .filter(wanted)
      .flatMap((warp) => warpFault(device, multiprocessor, block, warp)),
  );
  const { exception: code, errorPc } = multiprocessor;
  // After an assert the multiprocessor's PC is stale.
  return faults.length > 0 || !code
    ? faults
    : [{ device, multiprocessor, code, pc: code === ASSERT_CODE ? undefined : errorPc }];
}

function compareIndexes(a: Dim3 = [0, 0, 0], b: Dim3 = [0, 0, 0]): number {
  return a[2] - b[2] || a[1] - b[1] || a[0] - b[0];
}

/** The best-documented first: an exception before a trap, a known PC, a warp that is still there, the lowest thread. */
function compareFaults(a: Fault, b: Fault): number {
  const lacks = (fault: Fault) =>
    (fault.code === undefined ? 4 : 0) + (fault.pc === undefined ? 2 : 0) + (fault.resident ? 0 : 1);
  return (
    lacks(a) - lacks(b) ||
    Number((a.resident?.block.gridId ?? 0n) - (b.resident?.block.gridId ?? 0n)) ||
    compareIndexes(a.resident?.block.index, b.resident?.block.index) ||
    compareIndexes(a.resident?.stopped[0].thread, b.resident?.stopped[0].thread)
  );
}

/** Every warp that faulted, the best-documented first. Empty for a core that was asked for. */
export function findFaults(core: Core): Fault[] {
  const search = (wanted: (warp: Warp) => boolean) =>
    core.devices.flatMap((device) => device.multiprocessors.flatMap((each) => faultsOn(device, each, wanted)));
  // Most faults show in the warp's row, which spares reading the lanes of a full GPU. Asserts show only in lanes.
  const quick = search((warp) => warp.errorPc !== undefined);
  return (quick.some((fault) => fault.pc !== undefined) ? quick : search(() => true)).sort(compareFaults);
}

export function kernelAt(device: Device, address: bigint | undefined): LoadedKernel | undefined {
  if (address === undefined) return undefined;
  const code = device.moduleAt(address)?.cubin;
  const kernel = code?.kernelAt(address);
  return code && kernel && { symbol: kernel.name, entry: kernel.value, code };
}

/** The grid that faulted. Without its warp, that is known only when one running grid can be it. */
export function gridOf({ device, resident, pc, code }: Fault): Grid | undefined {
  if (resident) return device.grids.find(({ id }) => id === resident.block.gridId);
  const entry = kernelAt(device, pc)?.entry;
  // A warp that failed an assert never exits, so its grid is still running.
  const grids = device.grids.filter((grid) => code === ASSERT_CODE || (entry !== undefined && grid.entry === entry));
  return sole(grids);
}

export function kernelOf(fault: Fault): LoadedKernel | undefined {
  return kernelAt(fault.device, gridOf(fault)?.entry ?? fault.pc);
}
