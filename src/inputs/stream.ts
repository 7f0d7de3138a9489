/** Pipes cannot be read twice, and readers jump about in a file, so a pipe is saved first. */
import { Spool } from "../formats/archive/spool.js";
import { type ByteSource, memorySource, sliceSource } from "../formats/bytes.js";
import { InputError } from "../util/errors.js";
import { formatBytes } from "../util/units.js";

const MEMORY_BYTES = 16 << 20;
const MAX_BYTES = 16 * 2 ** 30;

export async function savedStream(
  stream: AsyncIterable<Buffer>,
  name: string,
  onProgress?: (text: string) => void,
): Promise<ByteSource> {
  const held: Buffer[] = [];
  let spool: Spool | undefined;
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > MAX_BYTES) throw new InputError(`${name} has over ${formatBytes(MAX_BYTES)}: save it to a file first`);
    held.push(chunk);
    if (size > MEMORY_BYTES) spool ??= new Spool();
    if (spool) for (const piece of held.splice(0)) spool.append(piece);
    onProgress?.(`reading ${name}: ${formatBytes(size)}`);
  }
  return spool ? sliceSource(spool, 0, size, name) : memorySource(Buffer.concat(held), name);
}
