import { InputError } from "../../util/errors.js";
import { formatBytes } from "../../util/units.js";
import { type ByteSource, chunksOf, counted } from "../bytes.js";
import { checkRatio, Inflater } from "./inflater.js";

export function isGzip(head: Buffer): boolean {
  return head[0] === 0x1f && head[1] === 0x8b && head[2] === 8;
}

/** The content, under the same name. A stream that is cut short or damaged gives what came before, and a note. */
export async function gunzip(
  packed: ByteSource,
  inflater = new Inflater(packed),
): Promise<{ source: ByteSource; notes: string[] }> {
  let packedBytes = 0;
  const chunks = counted(chunksOf(packed), (bytes) => {
    packedBytes = bytes;
  });
  // Gzip declares no size, so a large bomb is stopped by the ratio of the part that has been read.
  const { source, damage } = await inflater.gunzip(chunks, packed.name, (bytes, total) => {
    checkRatio(packed.name, packedBytes, total);
    inflater.spend(bytes);
  });
  if (damage === undefined) return { source, notes: [] };
  const problem = `${packed.name} is cut short or damaged (${damage})`;
  if (source.size === 0) throw new InputError(problem);
  return { source, notes: [`${problem}: only its first ${formatBytes(source.size)} were read.`] };
}
