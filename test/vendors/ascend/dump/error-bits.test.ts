import { describe, expect, it } from "vitest";
import { BITS_950 } from "../../../../src/vendors/ascend/dump/errors/bits-950.js";
import { CLASSIC_BITS } from "../../../../src/vendors/ascend/dump/errors/classic-bits.js";
import {
  type CoreError,
  classicBits,
  errorsOf,
  infoDetails,
  rebuiltPc,
} from "../../../../src/vendors/ascend/dump/errors/decode.js";

const core = (fields: Partial<CoreError>): CoreError => ({ family: "a2", bits: [], info: {}, ...fields });
const numbers = (table: object) => Object.values(table).flatMap((bits) => Object.keys(bits).map(Number));

describe("error bits", () => {
  it("knows each of the 176 bits before the 950 once, and no 950 bit twice", () => {
    expect(numbers(CLASSIC_BITS).sort((a, b) => a - b)).toEqual([...Array(176).keys()]);
    expect(new Set(numbers(BITS_950)).size).toBe(numbers(BITS_950).length);
  });

  it("numbers the high half of the third word from 145", () => {
    expect(classicBits([0x10n, 0x800n, (1n << 12n) | (1n << 38n)])).toEqual([4, 75, 140, 151]);
  });

  it("reads one number differently on each family", () => {
    expect(errorsOf(core({ bits: [95] }))[0]?.trouble).toBe("hardware");
    expect(errorsOf(core({ family: "950", bits: [95] }))[0]?.trouble).toBe("global-address");
  });

  it("puts an ECC error before what it caused, and names a bit that it does not know", () => {
    expect(errorsOf(core({ bits: [23, 60, 190] })).map(({ bit }) => bit)).toEqual([60, 23, 190]);
    expect(errorsOf(core({ bits: [190] }))[0]?.text).toContain("bit 190");
  });

  it.each([
    [3n, "read", "a read of an unmapped address"],
    [6n, "write", "a bus error on a write"],
    [0n, undefined, "a read of poisoned data"],
  ])("takes the direction of a bad copy from type %d", (type, access, detail) => {
    const failed = core({ bits: [23], info: { mte: (type << 24n) | 0x410n } });
    const [error] = errorsOf(failed);
    expect(error?.access).toBe(access);
    expect(infoDetails(error!, failed)).toEqual([detail, "on-chip address near 0x80"]);
  });
});

describe("the failing PC", () => {
  it.each<[string, Partial<CoreError>, bigint | undefined]>([
    ["a copy", { bits: [33], info: { mte: 0xb90000006an }, current: 0x12c0c002e5e8n }, 0x12c0c002e5a8n],
    [
      "a scalar instruction",
      { bits: [79], info: { ccu: (0x12n << 23n) | 0x34n }, current: 0x100004900n },
      0x1000048d0n,
    ],
    ["a cube instruction", { bits: [12], info: { cube: 0x12000034n }, current: 0x100004900n }, 0x1000048d0n],
    [
      "one before a 256 KiB boundary",
      { bits: [23], info: { mte: 0xff000000fcn }, current: 0x100040010n },
      0x10003fff0n,
    ],
    ["a 310's", { family: "legacy", bits: [53], info: { vec: 0x3740128n }, current: 0x1080801100e0n }, 0x1080801100a0n],
    [
      "a 950's copy",
      { family: "950", bits: [95], info: { mte: 0x22601000002005dn }, current: 0x100040800188n },
      0x100040800174n,
    ],
    ["none without an error bit", { info: { mte: 0x6an }, current: 0x1000n }, undefined],
    ["none before the kernel's entry", { bits: [23], info: { mte: 0x1n }, start: 0x100n, current: 0x180n }, undefined],
  ])("rebuilds %s", (_, fields, pc) => expect(rebuiltPc(core(fields))).toBe(pc));
});
