/**
 * Proves which tensor owned an address at a launch. The host runs ahead of the GPU, so by the fault that memory may
 * have been freed and given to a tensor that the kernel never saw.
 */
import { type AddressRange, covers, endOf, rangeOf } from "../util/address-range.js";
import type { LiveTensor, PythonInventory } from "./python-file.js";

export interface Owner extends AddressRange {
  /** Absent where only the allocator's block is proven. */
  tensor?: LiveTensor;
}

export interface LaunchTimes {
  enqueued: bigint;
  /** For a kernel in a graph: when it was captured, if that is known. */
  graph?: { captured?: bigint };
}

/** The trace has whole microseconds, from a clock that is only calibrated against ours. */
const CLOCK_ERROR_NS = 2000n;

/** The bytes from its first element to the end of its last. */
export function extentOf({
  shape,
  strides,
  elementBytes,
}: Pick<LiveTensor, "shape" | "strides" | "elementBytes">): number {
  return (shape.reduce((last, size, axis) => last + (size - 1) * (strides[axis] ?? 0), 0) + 1) * elementBytes;
}

type TraceEvent = AddressRange & { end: bigint; time: bigint; freed: boolean };

export class TorchMemory {
  readonly #blocks: AddressRange[];
  readonly #graphPools: AddressRange[];
  readonly #events: TraceEvent[];
  /** A graph's kernels ask about the same addresses again and again. */
  readonly #eventsAt = new Map<bigint, TraceEvent[]>();
  readonly #tensors: Required<Owner>[];
  readonly #tracedSince?: bigint;

  constructor({ allocator, tensors = [] }: PythonInventory) {
    this.#blocks = allocator?.blocks.map(rangeOf) ?? [];
    this.#graphPools = allocator?.graphPools.map(rangeOf) ?? [];
    this.#events =
      allocator?.events.map((event) => ({
        ...rangeOf(event),
        end: endOf(rangeOf(event)),
        time: BigInt(event.time),
        freed: event.freed,
      })) ?? [];
    this.#tensors = tensors.map((tensor) => ({ start: BigInt(tensor.address), bytes: extentOf(tensor), tensor }));
    this.#tracedSince = allocator?.tracedSince === undefined ? undefined : BigInt(allocator.tracedSince);
  }

  /** `pointers` are the kernel's own, which tell apart the views of one storage. */
  ownerAt(address: bigint, times: LaunchTimes, pointers: bigint[]): Owner | undefined {
    // A graph's own pool is handed out while it is captured, and only replayed afterwards.
    const inGraphPool = times.graph && this.#graphPools.some((pool) => covers(pool, address));
    const time = inGraphPool ? times.graph?.captured : times.enqueued;
    const found = time === undefined ? undefined : this.#blockAt(address, time);
    if (!found) return undefined;
    return (found.stillHeld && this.tensorIn(found.block, address, pointers)) || found.block;
  }

  #blockAt(address: bigint, time: bigint): { block: AddressRange; stillHeld: boolean } | undefined {
    if (this.#tracedSince === undefined || this.#tracedSince > time) return undefined;
    const events =
      this.#eventsAt.get(address) ?? this.#events.filter(({ start, end }) => start <= address && address < end);
    this.#eventsAt.set(address, events);
    const near = events.filter((event) => event.time > time - CLOCK_ERROR_NS && event.time < time + CLOCK_ERROR_NS);
    // Next to a launch that used the memory, a lone allocation came before it and a lone free after it.
    if (near.length > 1) return undefined;
    const next = events.find((event) => (near.includes(event) ? event.freed : event.time > time));
    if (next) return next.freed ? { block: { start: next.start, bytes: next.bytes }, stillHeld: false } : undefined;
    const block = this.#blocks.find((live) => covers(live, address));
    return block && { block, stillHeld: true };
  }

  /**
   * A view may have been made after the launch. So a tensor stands only if it fills the block, or if it starts
   * inside the block exactly where the kernel was pointed.
   */
  tensorIn(block: AddressRange, address: bigint, pointers: bigint[]): Owner | undefined {
    const candidates = this.#tensors.filter((owner) => covers(owner, address) && covers(block, owner.start));
    const pointedAt = candidates.filter(({ start }) => start !== block.start && pointers.includes(start));
    const filling = candidates.filter(({ start, bytes }) => start === block.start && bytes === block.bytes);
    return (pointedAt.length > 0 ? pointedAt : filling).sort(
      (a, b) => b.bytes - a.bytes || familiarity(b.tensor) - familiarity(a.tensor),
    )[0];
  }
}

/** Of tensors over the same bytes, the one that the user would recognise: named, and not raw storage. */
function familiarity({ name, elementBytes, view }: LiveTensor): number {
  return (name ? 4 : 0) + (elementBytes > 1 ? 2 : 0) + (view ? 0 : 1);
}
