/** A code object's `co_linetable`, as CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md define it. */

/** Python 3.10: pairs of a length in bytes and a change of line. */
function lineInPairs(table: Buffer, offset: number, firstLine: number): number | undefined {
  const NO_LINE = -128;
  for (let [at, end, line] = [0, 0, firstLine]; at + 1 < table.length; at += 2) {
    const change = table.readInt8(at + 1);
    if (change !== NO_LINE) line += change;
    end += table.readUInt8(at);
    if (offset < end) return change === NO_LINE ? undefined : line;
  }
  return undefined;
}

function signedVarint(table: Buffer, start: number): number {
  let value = 0;
  for (let [at, byte] = [start, 64]; byte & 64 && at < start + 5; at++) {
    byte = table[at] ?? 0;
    value += (byte & 63) * 64 ** (at - start);
  }
  return value % 2 ? -(value - 1) / 2 : value / 2;
}

/** Later: only an entry's first byte has its top bit set, and holds its form and its length in instructions. */
function lineInEntries(table: Buffer, offset: number, firstLine: number): number | undefined {
  const [ONE_LINE, NO_COLUMNS, NO_LINE] = [10, 13, 15];
  let [end, line] = [0, firstLine];
  for (const [at, byte] of table.entries()) {
    if (byte < 128) continue;
    const form = (byte >> 3) & 15;
    if (form >= ONE_LINE && form < NO_LINE) line += form < NO_COLUMNS ? form - ONE_LINE : signedVarint(table, at + 1);
    end += 2 * ((byte & 7) + 1);
    if (offset < end) return form === NO_LINE ? undefined : line;
  }
  return undefined;
}

/** `offset` is in bytes. It is negative in a frame that has not started. */
export function lineAt(minor: number, table: Buffer, offset: number, firstLine: number): number | undefined {
  const line = offset < 0 ? firstLine : (minor === 10 ? lineInPairs : lineInEntries)(table, offset, firstLine);
  return line !== undefined && line > 0 ? line : undefined;
}
