import fc from "fast-check";
import { expect, test } from "vitest";
import { decode } from "../../../../src/vendors/nvidia/isa/decode/decode.js";
import { formatInstruction } from "../../../../src/vendors/nvidia/isa/format.js";
import { SLOT_COUNT } from "../../../../src/vendors/nvidia/isa/instruction.js";
import { difference } from "./disassembly.js";

test.each([
  [80, "004e6400000e000000000000220b73c2", "R2UR UR11, R34"],
  [100, "002e620008b000000000000c000479ee", "LDTM.16dp32bit_t0_t15.x64 R4, tmem[UR12]"],
  [100, "0024640008000100010100080aff95b2", "@!UP1 SYNCS.EXCH.64 URZ, [UR10+0x10100], UR8"],
  [100, "020fc800078000060000000504247276", "FMNMX3 R36, R4, R5, R6, !PT"],
  [120, "000fe2000f8e000400000008050572a6", "UIMAD.HI.U32 UR5, UR5, UR8, UR4"],
])("reads what only Triton emits for sm_%i: %s, %s", (sm, bits, text) => {
  expect(difference({ address: 0, bytes: Buffer.from(bits, "hex").reverse(), text }, sm)).toBeUndefined();
});

test("any 16 bytes decode to an instruction that names only registers that exist", () => {
  const bytes = fc.uint8Array({ minLength: 16, maxLength: 16 });
  const property = fc.property(bytes, fc.constantFrom(70, 80, 90, 100, 120), (code, sm) => {
    const instruction = decode(Buffer.from(code), 0, sm);
    return formatInstruction(instruction) !== "" && instruction.outputs.every(({ slot }) => slot < SLOT_COUNT);
  });
  expect(fc.check(property, { seed: 1, numRuns: 20_000 }).counterexample).toBeNull();
});
