/** The memories that an emulated kernel sees. */
import { extended } from "./operation.js";
import { type LaneValue, OPAQUE, Value } from "./value.js";

const PAGE_BYTES = 4096;
const MAX_CACHED_PAGES = 4096;

/** Saved device memory. It is as the fault left it, so the kernel's own stores are not applied again. */
export class DeviceMemory {
  private readonly pages = new Map<number, Buffer | undefined>();
  /** Whether any load has found saved bytes. If none has, emulating for longer will not learn more. */
  hasAnswered = false;
  /** Whether an atomic has been asked for a counter's value. */
  hasAtomics = false;
  /** An atomic then returns the counter as the fault left it, which is near to what some thread got. */
  guessesAtomics = false;
  private lastPage = Number.NaN;
  private lastBytes: Buffer | undefined;

  constructor(private readonly read?: (address: bigint, bytes: number) => Buffer | undefined) {}

  /** Up to 4 bytes, unsigned; undefined if they were not saved. */
  load(address: number, bytes: number): number | undefined {
    if (!this.read || !Number.isSafeInteger(address)) return undefined;
    const within = address % PAGE_BYTES;
    const page = within + bytes <= PAGE_BYTES ? this.page(address - within) : undefined;
    const word = page ? page.readUIntLE(within, bytes) : this.read(BigInt(address), bytes)?.readUIntLE(0, bytes);
    this.hasAnswered ||= word !== undefined;
    return word;
  }

  private page(start: number): Buffer | undefined {
    if (start === this.lastPage) return this.lastBytes;
    if (!this.pages.has(start)) {
      if (this.pages.size >= MAX_CACHED_PAGES) this.pages.clear();
      this.pages.set(start, this.read?.(BigInt(start), PAGE_BYTES));
    }
    this.lastPage = start;
    this.lastBytes = this.pages.get(start);
    return this.lastBytes;
  }
}

/** Shared or local memory. A whole word keeps its origin; a part of one keeps only its value. */
export class ChipMemory {
  /** By word address: the lane value that was stored whole, or else four bytes. */
  private readonly words = new Map<number, LaneValue | (number | undefined)[]>();
  private partTaint = 0;

  get isEmpty(): boolean {
    return this.words.size === 0;
  }

  forget(): void {
    this.words.clear();
  }

  store(address: number, bytes: number, laneValue: LaneValue | undefined): void {
    const at = address >>> 2;
    if (bytes >= 4) return void (laneValue ? this.words.set(at, laneValue) : this.words.delete(at));
    const parts = this.bytesAt(at);
    for (let byte = 0; byte < bytes; byte++) parts[(address & 3) + byte] = byteOf(laneValue, byte);
    this.partTaint |= laneValue?.value.taint ?? 0;
    this.words.set(at, parts);
  }

  load(address: number, bytes: number, signed: boolean): LaneValue | undefined {
    const stored = this.words.get(address >>> 2);
    if (!stored || (bytes >= 4 && !Array.isArray(stored))) return stored as LaneValue | undefined;
    const parts = this.bytesAt(address >>> 2).slice(address & 3, (address & 3) + bytes);
    if (parts.includes(undefined)) return undefined;
    const word = parts.reduceRight<number>((sum, part) => (sum << 8) | (part ?? 0), 0);
    const taint = Array.isArray(stored) ? this.partTaint : stored.value.taint;
    return { value: Value.of(extended(word, 8 * bytes, signed), OPAQUE, taint), lane: 0 };
  }

  private bytesAt(at: number): (number | undefined)[] {
    const stored = this.words.get(at);
    return Array.isArray(stored) ? stored : [0, 1, 2, 3].map((byte) => byteOf(stored, byte));
  }
}

function byteOf(laneValue: LaneValue | undefined, byte: number): number | undefined {
  const word = laneValue?.value.at(laneValue.lane);
  return word === undefined ? undefined : (word >> (8 * byte)) & 0xff;
}
