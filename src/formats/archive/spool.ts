import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ByteSource } from "../bytes.js";

const descriptors = new FinalizationRegistry<number>(closeSync);

/** A file that has no name, so it is gone however the process ends. Read it through `sliceSource`, which checks bounds. */
export class Spool implements ByteSource {
  readonly name = "a temporary file";
  size = 0;
  readonly #descriptor: number;

  constructor() {
    const path = join(tmpdir(), `faultscene-${randomUUID()}`);
    this.#descriptor = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    descriptors.register(this, this.#descriptor);
  }

  append(bytes: Buffer): void {
    for (let done = 0; done < bytes.length; ) {
      done += writeSync(this.#descriptor, bytes, done, bytes.length - done, this.size + done);
    }
    this.size += bytes.length;
  }

  read(offset: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafeSlow(length);
    for (let done = 0; done < length; ) {
      done += readSync(this.#descriptor, bytes, done, Math.min(length - done, 1 << 30), offset + done);
    }
    return bytes;
  }
}
