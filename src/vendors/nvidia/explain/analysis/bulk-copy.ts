/** One execution of a bulk copy, with its operands and its tensor map, and how to emulate the warps that make them. */
import type { Dim3 } from "../../../../model/common.js";
import type { Name } from "../../../../model/operands.js";
import { hex } from "../../../../util/units.js";
import { TENSOR_MAP_BYTES } from "../../isa/decode/bulk.js";
import type { Budget } from "../../isa/emulator/budget.js";
import type { Emulator } from "../../isa/emulator/emulator.js";
import { countOf, WINDOW_BYTES } from "../../isa/emulator/launch.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import {
  firstLane,
  hasLane,
  type LaneValue,
  lanesOf,
  type MemoryAccess,
  maskOf,
  Value,
  WARP_SIZE,
} from "../../isa/emulator/value.js";
import type { Warp } from "../../isa/emulator/warp.js";
import type { Register } from "../../isa/instruction.js";
import { boxBytesOf, readTensorMap, type TensorMap } from "../../isa/tensor-map.js";
import { Context } from "./context.js";
import { nameOf } from "./element.js";
import { pointerOf } from "./pointer.js";
import type { FaultSite } from "./site.js";

/** A stand-in for where the driver put the arguments. It serves only to find a map among them, and is never shown. */
const PARAMETER_WINDOW = 2 ** 50;
const MOST_PARAMETER_BYTES = 1 << 15;

export interface PlacedMap {
  name: Name;
  /** Absent for one that was passed by value. */
  address?: bigint;
  /** Absent where they were not saved. */
  content?: Buffer;
  map?: TensorMap;
  /** The kernel makes it, so a block that had not run has left none. */
  isWritten?: boolean;
}

export interface BulkCopy {
  access: MemoryAccess;
  lane: number;
  /** Its end in shared memory. */
  tile?: LaneValue;
  barrier?: LaneValue;
  /** The innermost first. */
  coordinates: LaneValue[];
  placed?: PlacedMap;
  bytes?: number;
  /** How many blocks get those bytes. */
  receivers?: number;
}

export function contextForCopies(site: FaultSite, budget: Budget): Context {
  return new Context({ ...site, parameterWindow: PARAMETER_WINDOW }, budget);
}

function withContent(name: Name, content: Buffer | undefined, address?: bigint): PlacedMap {
  return { name, address, content, map: content && readTensorMap(content) };
}

function mapOf(context: Context, access: MemoryAccess, lane: number): PlacedMap | undefined {
  if (!hasLane(access.known, lane)) return undefined;
  const { parameters, parameterBytes, read } = context.site;
  const at = access.address(lane) - PARAMETER_WINDOW;
  if (at >= 0 && at < MOST_PARAMETER_BYTES) {
    const argument = parameters.findIndex(({ offset, bytes }) => at >= offset && at < offset + bytes);
    const { name, offset } = parameters[argument] ?? {};
    const content = parameterBytes?.subarray(at, at + TENSOR_MAP_BYTES);
    return offset === undefined ? undefined : withContent({ name, argument, field: at - offset }, content);
  }
  const [address, pointer] = [access.exactAddress(lane), pointerOf(context, access, lane)];
  const own = pointer?.value !== undefined && address >= pointer.value ? nameOf(context, pointer) : {};
  const isNamed = own.field === undefined && (own.name ?? own.argument) !== undefined;
  const name = isNamed ? { ...own, field: Number(address - (pointer?.value ?? 0n)) } : { address: hex(address) };
  return withContent(name, read?.(address, TENSOR_MAP_BYTES), address);
}

/** `warp` must be as the instruction left it. */
export function bulkCopyOf(context: Context, access: MemoryAccess, warp: Pick<Warp, "read" | "block">): BulkCopy {
  const { bulk, memory, inputs, modifiers } = access.step.instruction;
  const lane = firstLane(access.lanes);
  const read = ({ slot }: Register): LaneValue => ({ value: warp.read(slot), lane });
  const tile = bulk?.tensor?.tile ?? (memory?.copyTo ?? memory?.copyFrom)?.uniform[0];
  const operand = inputs[0]?.kind === "register" ? wordOf(read(inputs[0])) : undefined;
  const placed = bulk?.tensor && mapOf(context, access, lane);
  if (placed) placed.isWritten = warp.block.written.has(access.address(lane));
  const boxBytes = bulk?.tensor?.mode === "tiled" && placed?.map ? boxBytesOf(placed.map) : undefined;
  // The operand has a mask of the cluster's blocks in its high half, and a plain copy's size in its low one.
  const size = operand === undefined ? undefined : 16 * (operand & 0xffff);
  const mask = modifiers.includes("MULTICAST") ? operand && operand >>> 16 : 1;
  return {
    ...{ access, lane, placed },
    tile: tile && read(tile),
    barrier: bulk?.barrier && read(bulk.barrier),
    coordinates: bulk?.tensor?.coordinates.map(read) ?? [],
    bytes: bulk?.tensor ? boxBytes : size,
    receivers: mask?.toString(2).replaceAll("0", "").length,
  };
}

export const isSure = ({ enabled, doubtful }: MemoryAccess): boolean => (enabled & ~doubtful) !== 0;

export const warpsOf = ({ site }: Context): number[] =>
  Array.from({ length: Math.ceil(countOf(site.blockDim ?? [0, 0, 0]) / WARP_SIZE) }, (_, index) => index);

export interface WarpRun {
  block: Dim3;
  warp: number;
  share?: number;
  skipsLoops: boolean;
  /**
   * The block's shared memory in the core, to answer loads of one word. It is only a guess at what they read, but it
   * leads a warp to the part that it was given, as Triton's workers are, and to its latest tile.
   */
  shared?: Buffer;
  /** The run ends once the warp has left these PCs. */
  within?: Set<number>;
  /** Gets each access that the warp may have made, and returns true to stop. */
  see(access: MemoryAccess, warp: Warp): boolean;
}

function guessLoad(access: MemoryAccess, warp: Warp, shared: Buffer): void {
  const { name, outputs } = access.step.instruction;
  const [{ bytes = 0 }, [output]] = [access.use, outputs];
  if (name !== "LDS" || !output || bytes > 4) return;
  const offsetOf = (lane: number) => access.address(lane) % WINDOW_BYTES;
  const lanes = maskOf(
    lanesOf(access.enabled & access.known).filter((lane) => offsetOf(lane) + bytes <= shared.length),
  );
  warp.write(
    output.slot,
    Value.byLane(lanes, (lane) => shared.readUIntLE(offsetOf(lane), bytes)),
    lanes,
  );
}

/** Each warp runs alone, since in such kernels each has a part of its own, and most are of no interest. */
export function runWarp(
  emulator: Emulator,
  { block, warp: only, share, skipsLoops, shared, within, see }: WarpRun,
): void {
  const onAccess = (access: MemoryAccess, warp: Warp): boolean => {
    if (shared) guessLoad(access, warp, shared);
    const hasLeft = within !== undefined && !warp.paths.some(({ pc }) => within.has(pc));
    return (access.lanes !== 0 && see(access, warp)) || hasLeft;
  };
  const skipLimit = skipsLoops ? () => Number.POSITIVE_INFINITY : undefined;
  emulator.run({ block, only, share, watcher: { onAccess, skipLimit } });
}
