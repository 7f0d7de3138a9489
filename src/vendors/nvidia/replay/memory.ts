/** The program's address space, rebuilt in the replay's process. */
import { pointerWords } from "../../../execution/pointers.js";
import { chunksOf, fileSource, sliceSource } from "../../../formats/bytes.js";
import { type AddressRange, covers } from "../../../util/address-range.js";
import type { Gpu } from "./gpu.js";
import { RESERVATION_ALIGNMENT, reservationsFor } from "./layout.js";
import type { MemoryPlan, PlannedLaunch } from "./plan.js";

const UPLOAD_BYTES = 16 << 20;
/** Indices are small. Larger buffers are copied in once, though an earlier launch may change them. */
const LARGEST_RESTORED = 4 << 20;

export class Memory {
  /** Pointers inside buffers that were moved with them. */
  movedInBuffers = 0;
  readonly #placed: (AddressRange & { shift: bigint })[] = [];
  readonly #uploaded = new Set<string>();

  constructor(
    private readonly gpu: Gpu,
    plan: MemoryPlan,
  ) {
    for (const { start, bytes, mapped, filler } of reservationsFor(plan, gpu.pageBytes())) {
      const shift = gpu.reserve(start, BigInt(bytes), RESERVATION_ALIGNMENT) - start;
      for (const pages of mapped) gpu.mapZeros(pages.start + shift, BigInt(pages.bytes));
      for (const pages of filler) gpu.mapFiller(pages.start + shift, BigInt(pages.bytes));
      this.#placed.push({ start, bytes, shift });
    }
  }

  get shifts(): bigint[] {
    return this.#placed.map(({ shift }) => shift).filter((shift) => shift !== 0n);
  }

  withMovedPointers(content: string): Buffer {
    const bytes = Buffer.from(content, "hex");
    this.#movePointers(bytes);
    return bytes;
  }

  fill({ uploads, edits }: PlannedLaunch): void {
    for (const { address, bytes, file, mayHoldPointers } of uploads) {
      if (bytes > LARGEST_RESTORED && this.#uploaded.has(file)) continue;
      this.#uploaded.add(file);
      let at = this.#now(BigInt(address));
      for (const chunk of chunksOf(sliceSource(fileSource(file), 0, bytes), UPLOAD_BYTES)) {
        if (mayHoldPointers) this.movedInBuffers += this.#movePointers(chunk);
        this.gpu.write(at, chunk);
        at += BigInt(chunk.length);
      }
    }
    for (const { address, content } of edits)
      this.gpu.write(this.#now(BigInt(address)), this.withMovedPointers(content));
  }

  #now(address: bigint): bigint {
    return address + (this.#placed.find((range) => covers(range, address))?.shift ?? 0n);
  }

  /** Rewrites the pointers in `bytes` to memory that has moved, and counts them. */
  #movePointers(bytes: Buffer): number {
    let count = 0;
    for (const [offset, address] of this.shifts.length > 0 ? pointerWords(bytes) : []) {
      if (this.#now(address) === address) continue;
      bytes.writeBigUInt64LE(this.#now(address), offset);
      count++;
    }
    return count;
  }
}
