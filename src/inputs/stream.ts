/** Pipes cannot be read twice, and readers jump about in a file, so a pipe is saved first. */
import { Spool } from "../formats/archive/spool.js";
import type { ByteSource } from "../formats/bytes.js";
import { InputError } from "../util/errors.js";
import { formatBytes } from "../util/units.js";

const MAX_BYTES = 16 * 2 ** 30;

export function savedStream(
  stream: AsyncIterable<Buffer>,
  name: string,
  onProgress?: (text: string) => void,
): Promise<ByteSource> {
  return new Spool().save(name, async (write) => {
    let size = 0;
    for await (const chunk of stream) {
      size += chunk.length;
      if (size > MAX_BYTES) throw new InputError(`${name} has over ${formatBytes(MAX_BYTES)}: save it to a file first`);
      write(chunk);
      onProgress?.(`reading ${name}: ${formatBytes(size)}`);
    }
  });
}
