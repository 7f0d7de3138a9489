import { InputError } from "../../util/errors.js";
import { formatBytes } from "../../util/units.js";
import { type ByteSource, chunksOf, counted, headOf } from "../bytes.js";
import { decoderOf, gzip } from "./decoders.js";
import { checkRatio, Inflater } from "./inflater.js";

/** With gzip, zstd, xz or bzip2. */
export function isCompressed(head: Buffer): boolean {
  return decoderOf(head) !== undefined;
}

/** The content, under the same name. A stream that is cut short or damaged gives what came before, and a note. */
export async function decompress(
  packed: ByteSource,
  inflater = new Inflater(packed),
): Promise<{ source: ByteSource; notes: string[] }> {
  let packedBytes = 0;
  const chunks = counted(chunksOf(packed), (bytes) => {
    packedBytes = bytes;
  });
  const decoder = decoderOf(headOf(packed, 16)) ?? gzip;
  // A stream declares no size, so a large bomb is stopped by the ratio of the part that has been read.
  const { source, damage } = await inflater.decode(decoder, chunks, packed.name, (bytes, total) => {
    checkRatio(packed.name, packedBytes, total);
    inflater.spend(bytes);
  });
  if (damage === undefined) return { source, notes: [] };
  const problem = `${packed.name} is cut short or damaged (${damage})`;
  if (source.size === 0) throw new InputError(problem);
  return { source, notes: [`${problem}: only its first ${formatBytes(source.size)} were read.`] };
}
