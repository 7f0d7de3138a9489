import fc from "fast-check";
import { expect } from "vitest";
import { type ByteSource, memorySource } from "../../src/formats/bytes.js";
import { InputError } from "../../src/util/errors.js";

const MIN_RUNS = 400;
/** Headers and tables are at the start of these files. */
const EDITED_BYTES = 6000;

/** Whatever bytes are changed, and wherever the file is cut, `read` throws nothing but an `InputError`. */
export function survivesDamage(sound: Buffer, read: (damaged: ByteSource) => unknown): Promise<void> {
  const anywhere = fc.nat(sound.length - 1);
  const place = fc.oneof(fc.nat(Math.min(sound.length, EDITED_BYTES) - 1), anywhere);
  const byte = fc.oneof(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), fc.nat(0xff));
  const edits = fc.array(fc.tuple(place, byte), { maxLength: 6 });
  return fc.assert(
    fc.asyncProperty(edits, fc.option(anywhere, { freq: 2 }), async (changes, cut) => {
      const bytes = Buffer.from(sound.subarray(0, cut ?? undefined));
      for (const [at, value] of changes) bytes[at] = value;
      try {
        await read(memorySource(bytes, "damaged"));
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    }),
    { numRuns: Math.max(MIN_RUNS, fc.readConfigureGlobal().numRuns ?? 0) },
  );
}
