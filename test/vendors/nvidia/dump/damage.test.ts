import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { memorySource } from "../../../../src/formats/bytes.js";
import { Finding } from "../../../../src/model/report.js";
import { explainFault } from "../../../../src/vendors/nvidia/explain/findings.js";
import { faultscene, scratch } from "../../../support/cli.js";
import { coreBytes, explainBytes, sectionHeaders } from "../support.js";

const CORES = ["misaligned", "assert", "trap", "hang", "int32-overflow", "null-in-call-debug"].map((name) => {
  const bytes = coreBytes(name);
  return { name, bytes, whole: explainBytes(bytes).finding, sections: sectionHeaders(bytes), toString: () => name };
});
const anyCore = fc.nat(CORES.length - 1);

/** Explains, and checks that something valid is said and that the file is not read over and over. */
function explainSafely(bytes: Buffer) {
  const file = memorySource(bytes, "core");
  let read = 0;
  const counting = {
    ...file,
    read(offset, length) {
      const part = file.read(offset, length);
      read += length;
      return part;
    },
  };
  const { finding, notes } = explainFault(counting, undefined, []);
  if (finding) v.parse(Finding, finding);
  else expect(notes).not.toEqual([]);
  expect(read).toBeLessThanOrEqual(20 * bytes.length);
  return { finding, notes };
}

describe("a core that was cut short", () => {
  test("gives kernel, line and arguments without its section table, and says what is lost", () => {
    const [{ bytes, whole }] = CORES;
    const { finding, notes } = explainBytes(bytes.subarray(0, bytes.length - 100_000));
    expect(finding).toMatchObject({
      category: whole.category,
      kernel: whole.kernel,
      stack: whole.stack,
      arguments: whole.arguments,
    });
    expect(finding.block).toBeUndefined();
    expect(notes[0]).toMatch(/cut short.*blocks, threads, registers and memory are lost/);
  });

  test("never says anything that the whole core does not", () => {
    const nearTheEnd = fc.double({ min: 0.85, max: 1, noNaN: true, maxExcluded: true });
    const share = fc.oneof(
      fc.integer({ min: 0, max: 9999 }).map((n) => n / 1e4),
      fc.integer({ min: 9000, max: 9999 }).map((n) => n / 1e4),
      nearTheEnd,
    );
    fc.assert(
      fc.property(anyCore, share, (which, kept) => {
        const { bytes, whole } = CORES[which];
        const { finding, notes } = explainSafely(
          bytes.subarray(0, Math.min(bytes.length - 1, Math.floor(kept * bytes.length))),
        );
        expect(notes[0]).toMatch(/cut short|not a little-endian ELF/);
        if (!finding) return;
        const { category, kernel, block, thread, access, stack, arguments: given } = finding;
        const stated = { category, kernel, block, thread, access, arguments: given };
        expect(whole).toMatchObject(JSON.parse(JSON.stringify(stated)));
        if (stack) expect(whole.stack.slice(0, stack.length)).toEqual(stack);
      }),
    );
  });

  test("before its tables is refused with the reason", () => {
    const path = join(scratch(), "core");
    writeFileSync(path, CORES[0].bytes.subarray(0, 70_000));
    const { status, stderr } = faultscene(["explain", path]);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/cut short: it has 68.4 KiB.*skip_constbank_memory/)]);
  });
});

describe("a corrupted core", () => {
  const word = fc.oneof(
    fc.constantFrom(0, 1, 0xff, 0xffff, 0x7fffffff, 0xffffffff),
    fc.nat(1 << 12),
    fc.nat(0xffffffff),
  );
  const damage = fc.array(fc.record({ pick: fc.nat(), place: fc.nat(), word }), { minLength: 1, maxLength: 20 });

  function corrupt(choose: (core: (typeof CORES)[number], pick: number) => { offset: number; size: number }) {
    fc.assert(
      fc.property(anyCore, damage, (which, changes) => {
        const bytes = Buffer.from(CORES[which].bytes);
        for (const { pick, place, word } of changes) {
          const { offset, size } = choose(CORES[which], pick);
          bytes.writeUInt32LE(word, offset + 4 * (place % Math.floor(size / 4)));
        }
        explainSafely(bytes);
      }),
    );
  }
  const oneOf = (list, pick) => list[pick % list.length];
  /** One section of each kind is as likely as any other, so the many of lanes do not drown the few that matter. */
  const byKind = (sections, pick) => {
    const kind = oneOf([...new Set(sections.filter(({ size }) => size >= 4).map((section) => section.kind))], pick);
    return oneOf(
      sections.filter((section) => section.kind === kind && section.size >= 4),
      pick >> 8,
    );
  };

  test("in its header gives a report or a note", () => corrupt(() => ({ offset: 4, size: 60 })));

  test("in its section table gives a report or a note", () =>
    corrupt(({ sections }, pick) => ({ offset: byKind(sections, pick).at, size: 64 })));

  test("in its tables gives a report or a note", () => corrupt(({ sections }, pick) => byKind(sections, pick)));

  test("in the faulting module gives a report or a note", () =>
    corrupt(({ bytes, sections }, pick) => {
      const { offset, size } = sections.find(
        (each) => each.kind === 7 && bytes.subarray(each.offset, each.offset + each.size).includes("stopAt"),
      );
      const inner = sectionHeaders(bytes.subarray(offset, offset + size)).filter(
        (each) => each.size >= 4 && each.offset + each.size <= size,
      );
      const section = oneOf(inner, pick >> 1);
      return pick % 2
        ? { offset: offset + section.at, size: 64 }
        : { offset: offset + section.offset, size: section.size };
    }));
});
