/** Who owned each address at a launch: a tensor, an allocator's block, a driver's allocation, or the host. */

import type { ByteSource } from "../formats/bytes.js";
import { wordsIn } from "../formats/bytes.js";
import type { BufferInfo } from "../model/tensor.js";
import { type AddressRange, covers, endOf, overlaps, rangeOf } from "../util/address-range.js";
import { hex } from "../util/units.js";
import { GuardedMemory } from "./guarded-memory.js";
import type { Launch } from "./launches.js";
import type { Allocation, ProbeRecord } from "./probe-file.js";
import type { PythonInventory } from "./python-file.js";
import { type Owner, TorchMemory } from "./tensor-owners.js";

/** The memory that an address lay in at a launch. */
export interface Region extends AddressRange {
  /**
   * Whose bounds these are. A `tensor` is proven to have owned the memory at the launch. A `block` is what a
   * framework's allocator gave out. An `allocation` is the driver's, and may hold many tensors.
   */
  bounds: "tensor" | "block" | "allocation";
  /** Ready for a report, but for the summary. */
  buffer: BufferInfo;
  /** The saved bytes, from `start`; shorter than `bytes` when the budget cut them. */
  saved?: ByteSource;
}

export interface Mapping extends AddressRange {
  allocation: Allocation;
  allocated: bigint;
  freed?: bigint;
}

/** Below this, a size or a stride can look like an address in the heap of a program that is not position-independent. */
const LOWEST_HOST_ADDRESS = 1n << 32n;
/** glibc starts each thread's heap on such a boundary, with a header that no pointer of the program's points to. */
const THREAD_HEAP_ALIGNMENT = 64n << 20n;

/** The driver's threads start heaps while they dump, often just where a freed allocation was. */
function isHeapHeader(address: bigint, host: AddressRange, freed: AddressRange): boolean {
  // A mapping of the program's own would fill the gap, or lie at its top.
  return address === host.start && address % THREAD_HEAP_ALIGNMENT === 0n && endOf(host) < endOf(freed);
}

function regionOf({ start, bytes }: AddressRange, bounds: Region["bounds"], buffer: BufferInfo): Region {
  return { start, bytes, bounds, buffer: { address: hex(start), bytes, ...buffer } };
}

function ownedRegion(owner: Owner, state: BufferInfo["state"]): Region {
  const { name, dtype, shape, strides } = owner.tensor ?? {};
  return regionOf(owner, owner.tensor ? "tensor" : "block", { name, dtype, shape, strides, state });
}

export class MemoryMap {
  /** By address. */
  readonly #mappings: Mapping[];
  readonly #host: AddressRange[];
  readonly #torch: TorchMemory;
  readonly #guarded?: GuardedMemory;
  readonly #hasPool: boolean;
  readonly #reachesPeer: (range: AddressRange) => boolean;

  constructor(state: ProbeRecord, python: PythonInventory) {
    this.#mappings = state.allocations
      .map((allocation) => ({
        ...rangeOf(allocation),
        allocation,
        allocated: BigInt(allocation.allocated),
        freed: allocation.freed === undefined ? undefined : BigInt(allocation.freed),
      }))
      .sort((a, b) => Number(a.start - b.start));
    const pages =
      state.faultRecord?.pages.flatMap(({ address }) => (address ? rangeOf({ address, bytes: 4096 }) : [])) ?? [];
    const faulted = (range: AddressRange) => pages.some((page) => overlaps(page, range));
    this.#reachesPeer = (range) => state.peerAccess === true && !faulted(range);
    this.#host = state.hostMemory
      .map(rangeOf)
      .filter((range) => range.start >= LOWEST_HOST_ADDRESS && (!state.pageableAccess || faulted(range)));
    this.#torch = new TorchMemory(python);
    this.#guarded = state.guard && new GuardedMemory(state.guard, python);
    this.#hasPool = python.allocator !== undefined;
  }

  /** The allocations that a range lies in, if they still hold what the launch saw. A pool's free waits for its stream. */
  survivingIn(range: AddressRange, launch: Launch): Mapping[] {
    return this.liveAt(launch).filter(
      (live) => (!live.freed || live.allocation.kind === "pool") && overlaps(live, range),
    );
  }

  regionAt(address: bigint, launch: Launch): Region | undefined {
    const history = this.#mappings.filter((mapping) => covers(mapping, address) && mapping.allocated <= launch.time);
    const latest = history.sort((a, b) => Number(b.allocated - a.allocated))[0];
    if (latest && isLive(latest, launch)) return this.#liveRegion(latest, address, launch);
    const host = this.#host.find((range) => covers(range, address));
    if (!latest) return host && regionOf(host, "allocation", { state: "host", address: undefined, bytes: undefined });
    // Memory that the driver gave back may have become the host's since.
    if (host && !isHeapHeader(address, host, latest)) return undefined;
    return regionOf(this.#guarded?.freedAt(address, launch.time) ?? latest, "allocation", { state: "freed" });
  }

  liveAt(launch: Launch): Mapping[] {
    return this.#mappings.filter((mapping) => isLive(mapping, launch));
  }

  #liveRegion(mapping: Mapping, address: bigint, launch: Launch): Region {
    const { kind, device } = mapping.allocation;
    const elsewhere = (kind === "device" || kind === "pool") && device >= 0 && (launch.device ?? device) !== device;
    const state = elsewhere && !this.#reachesPeer(mapping) ? "other-device" : undefined;
    const times = { enqueued: launch.time, graph: launch.inGraph ? { captured: launch.captured } : undefined };
    const pointers = wordsIn(launch.parameters);
    const guarded = kind === "mapped" && this.#guarded?.serves(address) ? this.#guarded : undefined;
    const owner =
      (guarded ?? this.#torch).ownerAt(address, times, pointers) ??
      // PyTorch's cudaMallocAsync backend keeps no trace, and gives each tensor an allocation of its own.
      (kind === "pool" && !mapping.freed ? this.#torch.tensorIn(mapping, address, pointers) : undefined);
    // Without PyTorch, a guarded buffer stands for an allocation of the driver's.
    if (owner && guarded && !owner.tensor && !this.#hasPool) return regionOf(owner, "allocation", { state });
    if (owner) return ownedRegion(owner, state);
    return regionOf(kind === "mapped" ? this.#chunksAround(mapping, launch) : mapping, "allocation", { state });
  }

  /** Chunks that touch are one stretch of memory to a kernel. */
  #chunksAround(chunk: Mapping, launch: Launch): AddressRange {
    let range: AddressRange = { start: 0n, bytes: 0 };
    for (const next of this.liveAt(launch).filter(({ allocation }) => allocation.kind === "mapped")) {
      if (next.start === endOf(range)) range.bytes += next.bytes;
      else if (covers(range, chunk.start)) break;
      else range = { start: next.start, bytes: next.bytes };
    }
    return range;
  }
}

function isLive({ allocated, freed }: Mapping, { time }: Launch): boolean {
  return allocated <= time && (freed === undefined || freed > time);
}
