/** Inflates within a budget, to memory while the result is small and to a private temporary file after that. */
import { Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { InputError, messageOf } from "../../util/errors.js";
import { formatBytes } from "../../util/units.js";
import { type ByteSource, memorySource, sliceSource } from "../bytes.js";
import { Spool } from "./spool.js";

/** An archive may unpack to this much, or to `MAX_RATIO` times its own size if that is more. */
export const ALWAYS_ALLOWED_BYTES = 512 << 20;
const MAX_RATIO = 100;
const MEMORY_BYTES = 32 << 20;

export function checkRatio(name: string, packedBytes: number, unpackedBytes: number): void {
  if (unpackedBytes <= Math.max(ALWAYS_ALLOWED_BYTES, packedBytes * MAX_RATIO)) return;
  throw new InputError(
    `${name} is refused as a possible bomb: it unpacks to more than ${formatBytes(ALWAYS_ALLOWED_BYTES)} ` +
      `and over ${MAX_RATIO} times its size. If you trust it, unpack it yourself`,
  );
}

export interface Inflated {
  source: ByteSource;
  /** What zlib said, if the stream was cut short or damaged. `source` then holds what came before. */
  damage?: string;
}

/** One for each input. Archives inside it share it, so that nesting cannot multiply the limit. */
export class Inflater {
  readonly #input: ByteSource;
  #spent = 0;
  #memoryLeft = MEMORY_BYTES;
  #spool?: Spool;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(input: ByteSource) {
    this.#input = input;
  }

  /** Counts unpacked bytes against the limit. */
  spend(bytes: number): void {
    this.#spent += bytes;
    checkRatio(this.#input.name, this.#input.size, this.#spent);
  }

  /** `admit` hears the size of each piece first, and throws to stop. Calls take turns, since they share one file. */
  gunzip(packed: Iterable<Buffer>, name: string, admit: (bytes: number) => void): Promise<Inflated> {
    const result = this.#queue.then(() => this.#gunzip(packed, name, admit));
    this.#queue = result.catch(() => undefined);
    return result;
  }

  async #gunzip(packed: Iterable<Buffer>, name: string, admit: (bytes: number) => void): Promise<Inflated> {
    const held: Buffer[] = [];
    const start = this.#spool?.size ?? 0;
    let size = 0;
    const keep = (chunk: Buffer): void => {
      admit(chunk.length);
      size += chunk.length;
      held.push(chunk);
      if (size <= this.#memoryLeft) return;
      this.#spool ??= new Spool();
      for (const piece of held.splice(0)) this.#spool.append(piece);
    };
    const damage = await drain(packed, keep);
    if (this.#spool && size > this.#memoryLeft) return { source: sliceSource(this.#spool, start, size, name), damage };
    this.#memoryLeft -= size;
    return { source: memorySource(Buffer.concat(held), name), damage };
  }
}

async function drain(packed: Iterable<Buffer>, keep: (chunk: Buffer) => void): Promise<string | undefined> {
  const sink = new Writable({
    write(chunk: Buffer, _encoding, done) {
      try {
        keep(chunk);
        done();
      } catch (error) {
        done(error as Error);
      }
    },
  });
  try {
    await pipeline(Readable.from(packed, { highWaterMark: 1 }), createGunzip({ chunkSize: 1 << 18 }), sink);
    return undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code?.startsWith("Z_")) return messageOf(error);
    throw error;
  }
}
