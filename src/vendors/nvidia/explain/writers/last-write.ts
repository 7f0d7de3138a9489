/** Finds the operation that last wrote an element before another read it. docs/analysis.md tells what counts as proof. */
import {
  type History,
  type Operation,
  placeIn,
  pointersInto,
  storageAt,
  touches,
} from "../../../../execution/history.js";
import { pointersOf } from "../../../../execution/pointers.js";
import type { ExecutionRecord, Region } from "../../../../execution/record.js";
import { isCollectiveKernel } from "../../../../model/kernel.js";
import type { WriterStep } from "../../../../model/writers.js";
import { covers, endOf } from "../../../../util/address-range.js";
import type { Budget } from "../../isa/emulator/budget.js";
import { originalOf } from "../../isa/emulator/provenance.js";
import { type LaneValue, TAINT } from "../../isa/emulator/value.js";
import { contentOf, differs, type Place, type Store, StoreSearch } from "./find-store.js";
import { type KnownValue, memoryAt, type Read, unchangedMemory, withValue } from "./inputs.js";
import type { EarlierKernel, EarlierKernels } from "./kernels.js";

/** Small buffers share segments of this size, and an overrun is looked for in those that lie this near. */
const SEGMENT_BYTES = 2n << 20n;
const OVERRUN_REACH = 64n << 10n;
const MOST = { neighbours: 32, nearby: 256 };
/** PyTorch's and CUB's own kernels keep to their buffers, and their modules are the largest. */
const LIBRARY_KERNEL = /^_ZN(?:2at|3cub|14at_cuda_detail|6thrust)/;

/** An element as an operation read it. `value` is given only where it is sure. */
export interface Reading extends Place {
  reader: Operation;
  /** The reader is known to write it only afterwards, as a kernel that works in place does. */
  isReadFirst?: boolean;
  value?: Buffer;
}

export interface Write {
  operation: Operation;
  kernel?: EarlierKernel;
  store?: Store;
  /** What it wrote, where that is sure. */
  value?: Buffer;
  /** That is the value that was read, or is surely not. */
  fit?: "same" | "other";
  flaw?: WriterStep["flaw"];
}

export interface LastWrite {
  write?: Write;
  /** It should have come in between, and the reader did not wait for it. */
  unawaited?: Write;
  /** Nothing has written the element since its memory was allocated. */
  isUnwritten?: boolean;
  /** The latest to write other parts of the buffer since. */
  partial?: Operation;
}

type Verdict = Write | "elsewhere" | "never" | undefined;

const fitOf = (written: Buffer | undefined, read: Buffer | undefined): Write["fit"] =>
  written && read && (written.equals(read) ? "same" : "other");

export class WriteFinder {
  readonly #earlier: Operation[];
  readonly #isWhole: boolean;
  /** All that may have run, newest first. */
  readonly #ran: Operation[];
  readonly #memories = new Map<Operation, Read>();

  constructor(
    private readonly record: ExecutionRecord,
    private readonly history: History,
    private readonly kernels: EarlierKernels,
    private readonly budget: Budget,
    faulted: Operation,
  ) {
    ({ operations: this.#earlier, isWhole: this.#isWhole } = history.before(faulted));
    const racing = history.laterElsewhere(faulted).filter((later) => history.isOrdered(faulted, later) !== true);
    this.#ran = [...racing.reverse(), faulted, ...this.#earlier];
  }

  /** The memory that an operation is sure to have seen. */
  memoryOf(operation: Operation): Read {
    const since = this.#ran.slice(0, this.#ran.indexOf(operation) + 1);
    const read = this.#memories.get(operation) ?? unchangedMemory(this.record, this.kernels, operation, since);
    this.#memories.set(operation, read);
    return read;
  }

  /** What a kernel stored, now that the element which it took that from is known. */
  storedWith({ operation, kernel, store }: Write, place: Place, known: KnownValue): Buffer | undefined {
    const read = withValue(this.memoryOf(operation), known);
    const again = kernel && store && new StoreSearch(kernel, place, read, this.budget).repeat(store);
    return again && contentOf(again);
  }

  find(reading: Reading): LastWrite {
    const region = storageAt(this.record, reading.address, reading.reader);
    if (!region || region.buffer.state !== undefined) return {};
    const before = this.#ran.slice(this.#ran.indexOf(reading.reader) + 1);
    const origin = this.history.originOf(reading.address, reading.reader);
    const isOwners = (operation: Operation) => !origin?.isBefore(operation);
    const owners = before.filter(isOwners);
    const own = this.#amongOwners(reading, region, owners);
    if (own.write?.fit === "same") return own;

    const overtaking = this.#overtaking(reading, region);
    // With its value unknown, it has run only if the earlier write is not what was read.
    if (overtaking) return overtaking.fit === "same" || own.write?.fit === "other" ? { write: overtaking } : {};
    const since = own.write ? before.slice(0, before.indexOf(own.write.operation)) : owners;
    const overrun = this.#overrun(reading, since);
    if (overrun) return { write: overrun };
    // Where the host or another process can write too, only the value is proof.
    if (!own.isSure || !origin?.isPrivate || this.#mayBeOwnWork(reading, region)) return {};
    if (own.write) return own.write.fit === "other" ? this.#replaced(reading, own.write) : own.unawaited ? {} : own;

    const isCovered = this.#isWhole || owners.length < before.length;
    if (!isCovered || owners.some(({ symbol }) => isCollectiveKernel(symbol))) return {};
    const write = this.#leftover(reading, before.slice(owners.length));
    return { ...own, write, isUnwritten: !own.unawaited };
  }

  /** The newest write through the buffer's own pointers. `isSure` if all that came after it are cleared. */
  #amongOwners(reading: Reading, region: Region, operations: Operation[]): LastWrite & { isSure: boolean } {
    const found: LastWrite & { isSure: boolean } = { isSure: true };
    for (const operation of operations) {
      if (!touches(operation, region)) continue;
      // One that ran out of turn may have written last, though it was enqueued earlier.
      if (found.write && this.history.isOrdered(operation, found.write.operation) === true) continue;
      const verdict = this.#judge(operation, reading, pointersInto(operation, region));
      const isUnordered = () => this.history.isOrdered(operation, reading.reader) === false;
      if (!verdict) found.isSure &&= found.write !== undefined;
      else if (verdict === "never") continue;
      else if (verdict === "elsewhere")
        found.partial ??= !found.write && isOneBuffer(region, operation) ? operation : undefined;
      else if (verdict.fit === "same") return { ...found, write: verdict };
      else if (found.write) continue;
      else if (isUnordered()) found.unawaited ??= { ...verdict, flaw: "unawaited" };
      else found.write = verdict;
    }
    return found;
  }

  /** A kernel may read back what it wrote itself. */
  #mayBeOwnWork(reading: Reading, region: Region): boolean {
    const { reader, isReadFirst } = reading;
    if (isReadFirst || reader.transfer) return false;
    const pointers = pointersInto(reader, region);
    if (!this.kernels.find(reader, pointers)) return !LIBRARY_KERNEL.test(reader.symbol);
    return typeof this.#judge(reader, { ...reading, value: undefined }, pointers) !== "string";
  }

  #replaced(reading: Reading, write: Write): LastWrite {
    const { transfer } = write.operation;
    const { store } = write;
    // Threads may race to an address that they loaded, and the emulator's NaN need not have the GPU's bits.
    if (store && (store.access.taint & TAINT.loads || store.words.some(isFloat))) return {};
    const isPinned = transfer?.from && this.history.originOf(BigInt(transfer.from), write.operation)?.isPinned;
    return { write: { ...write, flaw: isPinned && reading.value ? "host-changed" : "replaced" } };
  }

  /** A later operation on another stream that writes the element, and may have done so first. */
  #overtaking(reading: Reading, region: Region): Write | undefined {
    const { reader, address } = reading;
    const later = this.#ran.slice(0, this.#ran.indexOf(reader));
    let possible: Write | undefined;
    for (const operation of later.reverse()) {
      if (!touches(operation, region) || this.history.isOrdered(reader, operation) === true) continue;
      const verdict = this.#judge(operation, reading, pointersInto(operation, region));
      if (typeof verdict !== "object" || verdict.fit === "other") continue;
      const origin = this.history.originOf(address, operation);
      const write: Write = { ...verdict, flaw: origin?.isBefore(reader) ? "reused" : "overtook" };
      if (write.fit === "same") return write;
      possible ??= write;
    }
    return possible;
  }

  /** The operations that were given memory near an address, with those pointers. */
  *#nearby(address: bigint, operations: Operation[], isWanted: (region: Region) => boolean) {
    const isNear = (pointer: bigint) => pointer > address - SEGMENT_BYTES && pointer < address + OVERRUN_REACH;
    for (const operation of operations.filter((each) => pointersOf(each).some(isNear)).slice(0, MOST.nearby)) {
      const pointers = pointersOf(operation).filter((pointer) => {
        const region = isNear(pointer) && storageAt(this.record, pointer, operation);
        return region && isWanted(region);
      });
      if (pointers.length > 0) yield { operation, pointers };
    }
  }

  #overrun(reading: Reading, operations: Operation[]): Write | undefined {
    const { address } = reading;
    const isNeighbour = (region: Region) => !covers(region, address) && endOf(region) + OVERRUN_REACH > address;
    const suspects = operations.filter(({ symbol, transfer }) => !transfer && !LIBRARY_KERNEL.test(symbol));
    let left = MOST.neighbours;
    for (const { operation, pointers } of this.#nearby(address, suspects, isNeighbour)) {
      const verdict = this.#judge(operation, reading, pointers);
      if (typeof verdict === "object") return verdict.fit === "other" ? undefined : { ...verdict, flaw: "overrun" };
      if (--left === 0) break;
    }
    return undefined;
  }

  /** The last write for the memory's earlier owners, if its value is the one that was read. */
  #leftover(reading: Reading, operations: Operation[]): Write | undefined {
    const holdsIt = (region: Region) => covers(region, reading.address);
    for (const { operation, pointers } of this.#nearby(reading.address, operations, holdsIt)) {
      const verdict = this.#judge(operation, reading, pointers);
      if (typeof verdict === "object") return verdict.fit === "same" ? { ...verdict, flaw: "leftover" } : undefined;
    }
    return undefined;
  }

  #judge(operation: Operation, reading: Reading, pointers: bigint[]): Verdict {
    if (operation.transfer) return this.#judgeTransfer(operation, reading, pointers);
    const kernel = this.kernels.find(operation, pointers);
    if (kernel?.stores.length === 0) return "never";
    if (!kernel || this.budget.isExhausted) return undefined;
    const search = (read: Read) => new StoreSearch(kernel, reading, read, this.budget);
    const confirmed = (store: Store | string | undefined): Write | undefined =>
      typeof store === "object" && fitOf(contentOf(store), reading.value) === "same"
        ? { operation, kernel, store, value: reading.value, fit: "same" }
        : undefined;

    const found = search(this.memoryOf(operation)).find(reading.value);
    if (typeof found === "string") return found;
    // With inputs that may have changed since, only the very value that was read is believed.
    if (!found) return reading.value && confirmed(search(memoryAt(this.record, operation)).find(reading.value));
    const store = contentOf(found) ? found : (search(this.memoryOf(operation)).repeat(found) ?? found);
    const value = contentOf(store);
    const hoped = reading.value && confirmed(value ? store : search(memoryAt(this.record, operation)).repeat(found));
    const isOther = reading.value && differs(store, reading.value) && !store.words.some(isApproximate);
    return hoped ?? { operation, kernel, store, value, fit: isOther ? "other" : undefined };
  }

  #judgeTransfer(operation: Operation, reading: Reading, pointers: bigint[]): Verdict {
    const { transfer } = operation;
    if (!transfer || transfer.kind === "unknown") return undefined;
    const { address, bytes } = reading;
    const [first, last] = [address, address + BigInt(bytes - 1)].map((end) => placeIn(transfer, end));
    if (!first && !last) return pointers.includes(BigInt(transfer.to)) ? "elsewhere" : "never";
    if (!first || !last) return { operation };
    const { pattern, content, from = 0, rows } = transfer;
    const source = BigInt(from) + BigInt(first.row * (rows?.fromPitch ?? 0) + first.byte);
    const unit = Buffer.from(pattern ?? "", "hex");
    const value = pattern
      ? Buffer.from(Array.from({ length: bytes }, (_, at) => unit[(first.byte + at) % unit.length] ?? 0))
      : content
        ? Buffer.from(content, "hex").subarray(first.byte, first.byte + bytes)
        : this.memoryOf(operation)(source, bytes);
    return { operation, value, fit: fitOf(value, reading.value) };
  }
}

const isFloat = (word: LaneValue): boolean => /float|double/.test(originalOf(word).value.source?.unit ?? "");
const isApproximate = ({ value }: LaneValue): boolean => (value.taint & TAINT.approximate) !== 0;

/** An allocation of the driver's may be a pool, in which a write elsewhere is one to another buffer. */
function isOneBuffer(region: Region, operation: Operation): boolean {
  return (
    region.bounds !== "allocation" || (region.bytes < SEGMENT_BYTES && pointersOf(operation).includes(region.start))
  );
}
