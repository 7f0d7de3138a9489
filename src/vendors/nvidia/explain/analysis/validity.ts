/** Decides which lanes of an access faulted. No core says so: it has to follow from their addresses. */

import type { Region } from "../../../../execution/record.js";
import { WILD_DISTANCE } from "../../../../model/kernel.js";
import { countOf, WINDOW_BYTES } from "../../isa/emulator/launch.js";
import { hasLane, lanesOf, type MemoryAccess } from "../../isa/emulator/value.js";
import { type Context, isUsable } from "./context.js";
import { isNoAddress, pointerOf } from "./pointer.js";

/** A `stray` access is outside its buffer but in mapped memory, so it is a bug that does not fault. */
export type Validity = "faults" | "stray" | "fine" | "unknown";

type ChipSpace = "shared" | "local" | "constant";

/** The unit in which device memory is mapped. */
export const PAGE_BYTES = 2 ** 21;
const MAX_SHARED_BYTES = 228 * 1024;
const MAX_LOCAL_BYTES = 512 * 1024;
const CONSTANT_BANK_BYTES = 64 * 1024;
/** The top byte of a shared address names a block of the cluster. */
const MAX_CLUSTER_BLOCKS = 16;

export const alignmentOf = ({ use }: MemoryAccess): number => use.bytes ?? 16;
const pageOf = (address: number): number => Math.floor(address / PAGE_BYTES);

/** The addresses that an on-chip space can have. */
export function chipBounds({ site }: Context, space: ChipSpace): { start: number; end: number } {
  if (space === "local") return { start: WINDOW_BYTES - MAX_LOCAL_BYTES, end: WINDOW_BYTES };
  return { start: 0, end: space === "shared" ? (site.sharedBytes ?? MAX_SHARED_BYTES) : CONSTANT_BANK_BYTES };
}

/** Where the shared memory of the block that an address names begins, if the cluster has such a block. */
export function clusterWindowOf({ site }: Context, address: number): number {
  return address < countOf(site.cluster ?? [1, 1, 1]) * WINDOW_BYTES ? address - (address % WINDOW_BYTES) : 0;
}

function chipValidity(context: Context, access: MemoryAccess, lane: number, space: ChipSpace): Validity {
  const address = access.address(lane);
  const { start, end } = chipBounds(context, space);
  const isWindowed = access.isWide || (space === "shared" && address < MAX_CLUSTER_BLOCKS * WINDOW_BYTES);
  const offset = isWindowed ? address % WINDOW_BYTES : address;
  if (offset < start || offset + alignmentOf(access) > end) return "faults";
  return space === "shared" &&
    context.site.sharedBytes !== undefined &&
    (access.isWide || offset === address - clusterWindowOf(context, address))
    ? "fine"
    : "unknown";
}

export function isInside({ start, bytes }: Region, address: bigint, length = 1): boolean {
  return address >= start && address + BigInt(length) <= start + BigInt(bytes);
}

const isWild = (address: number, pointer: bigint | undefined): boolean =>
  isNoAddress(address) || (pointer !== undefined && Math.abs(address - Number(pointer)) > WILD_DISTANCE);

function deviceValidity(context: Context, access: MemoryAccess, lane: number): Validity {
  const address = access.address(lane);
  const pointer = pointerOf(context, access, lane);
  const home = pointer?.region;
  if (home && isInside(home, access.exactAddress(lane), access.use.bytes)) return isUsable(home) ? "fine" : "faults";
  if (context.liveRangeAt(address)) return home ? "stray" : "fine";
  if (home) {
    const edges = [Number(home.start), Number(home.start) + home.bytes - 1];
    return isUsable(home) && edges.some((edge) => pageOf(edge) === pageOf(address)) ? "stray" : "faults";
  }
  return isWild(address, pointer?.value) || context.regionAt(access.exactAddress(lane)) ? "faults" : "unknown";
}

/** A failed load often overwrites only the low word of its address. The high one places it within 4 GiB. */
function roughValidity(context: Context, access: MemoryAccess, lane: number): Validity {
  const high = access.uniform.length === 0 ? access.base[1]?.at(lane) : undefined;
  if (high === undefined) return "unknown";
  return isWild((high >>> 0) * 2 ** 32, pointerOf(context, access, lane)?.value) ? "faults" : "unknown";
}

/** Whether a lane's address is a valid one, alignment apart. */
export function boundsValidity(context: Context, access: MemoryAccess, lane: number): Validity {
  if (!hasLane(access.known, lane)) return roughValidity(context, access, lane);
  const space = access.spaceOf(access.address(lane));
  return space === "global" ? deviceValidity(context, access, lane) : chipValidity(context, access, lane, space);
}

export function validityOf(context: Context, access: MemoryAccess, lane: number): Validity {
  if (context.site.fault !== "misaligned") return boundsValidity(context, access, lane);
  if (!hasLane(access.known, lane)) return "unknown";
  return access.exactAddress(lane) % BigInt(alignmentOf(access)) === 0n ? "fine" : "faults";
}

/** False only if no lane can have faulted. Quick enough to ask of every access. */
export function mayFault(context: Context, access: MemoryAccess): boolean {
  const { lanes, known } = access;
  if ((lanes & ~known) !== 0) return true;
  for (let lane = 0; lane < 32; lane++) {
    if (!hasLane(lanes, lane)) continue;
    const address = access.address(lane);
    const isDevice = context.site.fault !== "misaligned" && access.spaceOf(address) === "global";
    if (isDevice ? !context.liveRangeAt(address) : validityOf(context, access, lane) !== "fine") return true;
  }
  return false;
}

export interface Participation {
  /** The lanes that surely came to the access. */
  sure: number;
  /** This very execution faulted, and no lane that took part in it is missing. */
  complete: boolean;
}

/** The lanes that are proven to have faulted. */
export function faultingLanes(context: Context, access: MemoryAccess, { sure, complete }: Participation): number[] {
  const validities = lanesOf(access.lanes).map((lane) => ({ lane, validity: validityOf(context, access, lane) }));
  const where = (...wanted: Validity[]): number[] =>
    validities.filter(({ validity }) => wanted.includes(validity)).map(({ lane }) => lane);
  const isSure = (lane: number): boolean => hasLane(sure & access.enabled, lane);
  const proven = where("faults").filter(isSure);
  if (proven.length > 0 || !complete) return proven;
  // Some lane faulted. If only one can have, or all that can have touch one page, there is no doubt left.
  const left = where("faults", "unknown");
  if (left.length === 1) return left;
  const isDevice = (lane: number): boolean =>
    hasLane(access.known, lane) && access.spaceOf(access.address(lane)) === "global";
  const isOnePage = left.every(isDevice) && new Set(left.map((lane) => pageOf(access.address(lane)))).size === 1;
  return isOnePage && context.site.fault === "address" ? left.filter(isSure) : [];
}
