/** All the work that a process gave its GPUs, in the order in which it was enqueued, and what orders its streams. */
import { memoize } from "es-toolkit/function";
import { mapValues } from "es-toolkit/object";
import { type AddressRange, covers, overlaps, rangeOf } from "../util/address-range.js";
import type { HistoryRecord, TransferEntry } from "./history-file.js";
import { kernelsOf, type Launch, launchOf, UNSEEN } from "./launches.js";
import type { MemoryMap, Region } from "./memory-map.js";
import { pointersOf } from "./pointers.js";
import type { ProbeRecord, RingEntry, TransferRecord } from "./probe-file.js";
import type { Allocator } from "./python-file.js";

/** A graph of a thousand kernels may have been replayed a thousand times. */
const MOST_WALKED = 8192;
const LEGACY_STREAM = 1n;

export type Transfer = TransferRecord & Pick<TransferEntry, "content">;

/** A launch, a copy or a fill. The last two have no kernel, and their `parameters` are their two addresses. */
export interface Operation extends Launch {
  transfer?: Transfer;
  /** Its place among the entries, and in its graph. */
  place: [entry: number, node: number];
}

/** How the memory at an address came to its present owner. */
export interface Origin {
  /** Whether an operation is known to be older than the allocation, and so had the memory for another owner. */
  isBefore(operation: Launch): boolean;
  /** Only this process's GPU work writes it. */
  isPrivate: boolean;
  isPinned: boolean;
}

type Entry = { time: bigint } & ({ launch: RingEntry; index: number } | { transfer: TransferEntry });

/** From its first row to its last. */
export function targetOf({ to, bytes, rows }: Transfer): AddressRange {
  return { start: BigInt(to), bytes: bytes + (rows ? (rows.count - 1) * rows.toPitch : 0) };
}

/** The row and the byte in it that a transfer writes at an address, if it writes there. */
export function placeIn(transfer: Transfer, address: bigint): { row: number; byte: number } | undefined {
  const target = targetOf(transfer);
  if (!covers(target, address)) return undefined;
  const offset = Number(address - target.start);
  const row = transfer.rows?.toPitch ? Math.floor(offset / transfer.rows.toPitch) : 0;
  const byte = offset - row * (transfer.rows?.toPitch ?? 0);
  return byte < transfer.bytes ? { row, byte } : undefined;
}

export const pointersInto = (operation: Operation, range: AddressRange): bigint[] =>
  pointersOf(operation).filter((pointer) => covers(range, pointer));

/** Whether the record shows that an operation was given some of a range to write. */
export function isGiven(operation: Operation, range: AddressRange): boolean {
  const { transfer } = operation;
  return transfer ? overlaps(targetOf(transfer), range) : pointersInto(operation, range).length > 0;
}

/** Whether it may have been, as any operation may whose pointers are not known. */
export function touches(operation: Operation, range: AddressRange): boolean {
  const { transfer, parameters } = operation;
  return !parameters || transfer?.kind === "unknown" || isGiven(operation, range);
}

/** All the memory that one allocation gave, of which the operation's own tensor may be only a view. */
export function storageAt(memory: Pick<MemoryMap, "regionAt">, address: bigint, operation: Launch): Region | undefined {
  return memory.regionAt(address, { ...operation, parameters: undefined });
}

export class History {
  /** Nothing that was enqueued after this time is missing. 0 if the record begins with the program. */
  readonly since: bigint;
  readonly #entries: Entry[];
  readonly #waits: { time: bigint; waiter?: bigint; on?: bigint; upTo?: bigint }[];
  readonly #events: (AddressRange & { time: bigint; freed: boolean })[];
  readonly #operationsAt = memoize((at: number) => this.#expand(at));

  constructor(
    private readonly state: ProbeRecord,
    private readonly record: HistoryRecord,
    private readonly allocator?: Allocator,
  ) {
    this.since = BigInt(record.since);
    this.#waits = record.waits.map(({ time, ...rest }) => ({
      ...mapValues(rest, (text) => (text === undefined ? undefined : BigInt(text))),
      time: BigInt(time),
    }));
    this.#events =
      allocator?.events.map((event) => ({ ...rangeOf(event), time: BigInt(event.time), freed: event.freed })) ?? [];
    const launches = [...record.launches, ...state.launches].map((launch, at) => ({
      time: BigInt(launch.time),
      launch,
      index: at - record.launches.length,
    }));
    const transfers = record.transfers.map((transfer) => ({ time: BigInt(transfer.time), transfer }));
    this.#entries = [...launches, ...transfers].sort((a, b) => Number(a.time - b.time));
  }

  /** The compute capability of a launch's GPU. */
  smOf({ device = 0 }: Launch): number | undefined {
    return this.record.sm[device];
  }

  /** The operation that a launch of the execution record is. */
  find({ id }: Launch): Operation | undefined {
    const at = this.#entries.findIndex((entry) => "launch" in entry && id?.startsWith(`${entry.index}.`));
    return at < 0 ? undefined : this.#operationsAt(at).find((operation) => operation.id === id);
  }

  /** Newest first. `isWhole` says that nothing came before the last. */
  before({ place: [entry, node] }: Operation): { operations: Operation[]; isWhole: boolean } {
    const operations = this.#operationsAt(entry).slice(0, node).reverse();
    let at = entry - 1;
    for (; at >= 0 && operations.length < MOST_WALKED && (this.#entries[at]?.time ?? 0n) >= this.since; at--) {
      operations.push(...this.#operationsAt(at).toReversed());
    }
    return { operations, isWhole: at < 0 && this.since === 0n };
  }

  /** What other streams were given after it, oldest first. */
  laterElsewhere({ place: [entry], stream }: Operation): Operation[] {
    const operations: Operation[] = [];
    for (const [at, later] of this.#entries.entries()) {
      const isElsewhere = BigInt(("launch" in later ? later.launch : later.transfer).stream) !== stream;
      if (at > entry && isElsewhere && operations.length < MOST_WALKED) operations.push(...this.#operationsAt(at));
    }
    return operations;
  }

  originOf(address: bigint, user: Launch): Origin | undefined {
    const [allocation] = this.state.allocations
      .filter((each) => BigInt(each.allocated) <= user.time && covers(rangeOf(each), address))
      .sort((a, b) => Number(BigInt(b.allocated) - BigInt(a.allocated)));
    if (!allocation) return undefined;
    // A graph's own pool is handed out while it is captured, and only replayed afterwards.
    const inGraphPool = this.allocator?.graphPools.some((pool) => covers(rangeOf(pool), address));
    const by = inGraphPool ? (user.captured ?? 0n) : user.time;
    const events = this.#events.filter((event) => event.time <= by && covers(event, address));
    const freed = events.slice(0, events.findLastIndex((event) => !event.freed) + 1).findLast((event) => event.freed);
    // The allocator's clock is only calibrated against ours, so work after the last free is the new owner's.
    const isBeforeBlock = ({ time, captured = time }: Launch) =>
      freed !== undefined && (!inGraphPool || time === user.time) && (inGraphPool ? captured : time) < freed.time;
    return {
      isBefore: (operation) => operation.time < BigInt(allocation.allocated) || isBeforeBlock(operation),
      isPrivate: ["device", "mapped", "pool"].includes(allocation.kind),
      isPinned: allocation.kind === "pinned",
    };
  }

  /** Whether `first` had to end before `second`, which was enqueued after it, began. Undefined if waits are missing. */
  isOrdered(first: Launch, second: Launch): boolean | undefined {
    if (first.stream === second.stream) return true;
    // When each stream came to be behind `first`.
    const behind = new Map([[first.stream, first.time]]);
    const mayBlock = (stream: bigint) => !this.record.nonBlocking.some((each) => BigInt(each) === stream);
    let isKnown = BigInt(this.record.waitsSince) <= first.time;
    for (const { time, waiter, on, upTo } of this.#waits) {
      if (time < first.time || time > second.time) continue;
      const awaited = on === undefined ? first.time : behind.get(on);
      if (upTo === undefined) isKnown = false;
      else if (awaited === undefined || awaited > upTo) continue;
      else if (waiter === undefined) return true;
      else if (!behind.has(waiter)) behind.set(waiter, time);
    }
    if (behind.has(second.stream)) return true;
    const streams = [first.stream, second.stream];
    if (streams.includes(LEGACY_STREAM) && streams.every(mayBlock)) return true;
    // Work on the legacy stream, which is not looked for here, orders all the streams that may block.
    const meetsLegacy = [...behind.keys()].some(mayBlock) && mayBlock(second.stream);
    return isKnown && !meetsLegacy ? false : undefined;
  }

  #expand(at: number): Operation[] {
    const entry = this.#entries[at];
    if (!entry) return [];
    const parts = "launch" in entry ? this.#partsOf(entry.launch, entry.index) : [this.#alone(entry.transfer)];
    return parts.map((part, node) => ({ ...part, place: [at, node] }));
  }

  #alone(transfer: TransferEntry): Omit<Operation, "place"> {
    return this.#transferIn({ ...UNSEEN, ...transfer, device: -1, finished: false }, transfer);
  }

  #transferIn(entry: RingEntry, transfer: Transfer & { time?: string }): Omit<Operation, "place"> {
    const parameters = Buffer.alloc(16);
    parameters.writeBigUInt64LE(BigInt.asUintN(64, BigInt(transfer.to)));
    parameters.writeBigUInt64LE(BigInt.asUintN(64, BigInt(transfer.from ?? 0)), 8);
    const { stack, time } = transfer;
    return { ...launchOf(this.state, entry, { ...UNSEEN, stack, time }), parameters, transfer };
  }

  /** A graph's nodes are in the order of their capture. */
  #partsOf(entry: RingEntry, index: number): Omit<Operation, "place">[] {
    const parts: Omit<Operation, "place">[] = kernelsOf(this.state, entry).map((record, node) => ({
      ...launchOf(this.state, entry, record),
      id: `${index}.${node}`,
    }));
    const transfers = entry.graph === undefined ? [] : (this.state.graphs[entry.graph]?.transfers ?? []);
    for (const transfer of transfers.toReversed()) parts.splice(transfer.after, 0, this.#transferIn(entry, transfer));
    return parts;
  }
}
