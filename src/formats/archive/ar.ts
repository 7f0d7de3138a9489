/** Static libraries, as `ar` writes them. */
import { InputError } from "../../util/errors.js";
import { type ByteSource, headOf, holds, sliceSource } from "../bytes.js";
import { checkEntryCount } from "./archive.js";

const MAGIC = "!<arch>\n";
const HEADER_BYTES = 60;
const SIZE_FIELD = [48, 58] as const;

export const isAr = (source: ByteSource): boolean => headOf(source, MAGIC.length).toString("latin1") === MAGIC;

/** Every member, the tables of symbols and of long names too. */
export function arMembers(source: ByteSource): ByteSource[] {
  const members: ByteSource[] = [];
  let offset = MAGIC.length;
  while (offset < source.size) {
    const start = offset + HEADER_BYTES;
    const field = start <= source.size ? source.read(offset, HEADER_BYTES).toString("latin1", ...SIZE_FIELD) : "";
    const size = Number(field);
    if (!/^\d+ *$/.test(field) || !holds(source, start, size)) {
      throw new InputError(`${source.name} is cut short or damaged at byte ${offset}`);
    }
    checkEntryCount(members.push(sliceSource(source, start, size)), source);
    // Members start at even offsets.
    offset = start + size + (size % 2);
  }
  return members;
}
