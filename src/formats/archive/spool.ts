import { randomUUID } from "node:crypto";
import { closeSync, openSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type ByteSource, memorySource, readExactly, sliceSource } from "../bytes.js";

const MEMORY_BYTES = 32 << 20;
const descriptors = new FinalizationRegistry<number>(closeSync);

/** Makes streams seekable: in memory while they are small, and then in a file that has no name, so none is left behind. */
export class Spool {
  #memoryLeft = MEMORY_BYTES;
  #descriptor?: number;
  #fileBytes = 0;
  #queue: Promise<unknown> = Promise.resolve();

  /** Keeps what `fill` writes. Calls run one at a time, since they share the file. */
  save(name: string, fill: (write: (chunk: Buffer) => void) => Promise<void>): Promise<ByteSource> {
    const saved = this.#queue.then(async () => {
      const [held, start]: [Buffer[], number] = [[], this.#fileBytes];
      let size = 0;
      await fill((chunk) => {
        size += chunk.length;
        held.push(chunk);
        if (size > this.#memoryLeft) for (const piece of held.splice(0)) this.#append(piece);
      });
      const read = (offset: number, length: number) => readExactly(this.#file(), offset, length);
      if (size > this.#memoryLeft) return sliceSource({ name, size: this.#fileBytes, read }, start, size);
      this.#memoryLeft -= size;
      return memorySource(Buffer.concat(held), name);
    });
    this.#queue = saved.catch(() => undefined);
    return saved;
  }

  #append(bytes: Buffer): void {
    writeFileSync(this.#file(), bytes);
    this.#fileBytes += bytes.length;
  }

  #file(): number {
    if (this.#descriptor !== undefined) return this.#descriptor;
    const path = join(tmpdir(), `faultscene-${randomUUID()}`);
    this.#descriptor = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    descriptors.register(this, this.#descriptor);
    return this.#descriptor;
  }
}
