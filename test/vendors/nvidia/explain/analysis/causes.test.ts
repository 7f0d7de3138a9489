import { describe, expect, test } from "vitest";
import { diagnose } from "../../../../../src/vendors/nvidia/explain/analysis/diagnose.js";
import type { FaultSite } from "../../../../../src/vendors/nvidia/explain/analysis/site.js";
import { Budget } from "../../../../../src/vendors/nvidia/isa/emulator/budget.js";
import { diagnosed, names, open } from "./sites.js";
import { diagnoseInWords, judge } from "./truth.js";

/** A core has no `__constant__` memory, and this load overwrote its own address. */
const UNKNOWABLE = { "constant-stride": ["block", "thread", "cause", "badElement", "badValue"] };

/** A site whose saved memory holds one word in place of another. */
function withWord(name: string, from: number, to: number): Partial<FaultSite> {
  const { site } = open(name);
  return {
    read(address, bytes) {
      const saved = site.read!(address, bytes);
      const words = saved && bytes % 4 === 0 && new Int32Array(Uint8Array.from(saved).buffer);
      return words ? Buffer.from(words.map((word) => (word === from ? to : word)).buffer) : saved;
    },
  };
}

describe("faults recorded on a GPU", () => {
  test.each(names)("%s has every fact right", (name) => {
    const { site, truth } = open(name);
    const { facts, wrong, absent } = judge(truth, diagnoseInWords(site));
    expect(facts.length).toBeGreaterThan(1);
    expect(wrong).toEqual([]);
    // An assert's block and thread come from the core's reader.
    const left = site.fault === "assert" ? facts.filter((fact) => /block|thread/.test(fact)) : (UNKNOWABLE[name] ?? []);
    expect(absent).toEqual(left);
  });

  test.each(["csr-column", "csr-warp", "second-level", "through-shared", "divided-slot", "float-coordinate"])(
    "the search of the grid alone finds all of %s",
    (name) => expect(judge(open(name).truth, diagnosed(name, { warp: undefined })).absent).toEqual([]),
  );
});

describe("the words of a cause", () => {
  test("a negative index is not advised a test against a size", () => {
    expect(diagnosed("underflow").advice).toEqual([expect.stringMatching(/^The index is negative/)]);
  });

  test.each([
    ["csr-column", "`columns[5198]` is 1900000000; `x` has 256 elements"],
    ["csr-end", "`starts[256]` is 1900000000 and bounds the loop; `columns` has 524288 elements"],
    ["second-level", "`pages[170]` is 1900000000; `cache` has 16 rows of 2 KiB"],
    ["float-coordinate", "the field at byte 4 of `points[77]` is 400000000; `image` has 4096 elements"],
    ["scalar-offset", "`offset` is 17179869184; `in` has 256 elements"],
    ["no-maximum", "the index is the kernel's own constant 2147483647; `table` has 8 elements"],
    ["underflow", "the index reaches element -1 and no bounds check stops it; `in` has 128 elements"],
    ["short-matrix", "the test against `k` (65536) lets it through; `b` has 524288 elements"],
    ["tile-writeback", "the test against `columns` (272) lets it through"],
    ["triton-unmasked-weight", "the index reaches element 1536 and no mask stops it; `weight` has at most 3 KiB"],
    ["short-product", "no bounds check stops it"],
    ["small-shared", "no bounds check stops it; the block has 1 KiB of shared memory"],
    [
      "block-overflow-debug",
      "blockIdx.x (4) × `width` (566231040) is 2264924160, which wraps to -2030043136 in 32 bits",
    ],
    ["odd-pointer", "`in` starts 4 bytes past a boundary, and a read of 16 bytes needs a multiple of 16"],
    ["range-assert", "`ids[700]` is -3, and must be >= 0"],
  ])("%s", (name, text) => expect(diagnosed(name).cause?.text).toContain(text));

  test("an overflow comes with the cast that fixes it", () => {
    expect(diagnosed("block-overflow").advice.join()).toContain("(int64_t)");
  });
});

describe("what is not proven", () => {
  test("an element that the registers contradict is a suspect", () => {
    const { cause, suspects } = diagnosed("module-variable", withWord("module-variable", 1900000000, 1800000000));
    expect(cause?.element?.value).not.toBe("1800000000");
    expect(suspects.join()).toMatch(/is 1800000000.*registers in the core differ/);
  });

  test("an element that was put right since is not blamed, and nor is another", () => {
    const { cause } = diagnosed("csr-column", withWord("csr-column", 1900000000, 5));
    expect(cause?.element?.value ?? "1900000000").toBe("1900000000");
  });

  test("with no registers, an element of a buffer that the kernel writes is a suspect", () => {
    const { cause, thread, suspects } = diagnosed("in-place", { warp: undefined });
    expect([cause, thread]).toEqual([undefined, undefined]);
    expect(suspects.join()).toMatch(/`ids\[90\]` is 1900000000.*also writes that buffer/);
  });

  test("and is never proven for want of steps to reach the store", () => {
    const site = { ...open("in-place").site, warp: undefined };
    const doubts = [...Array(120).keys()].flatMap((at) => diagnose(site, new Budget(100 + 3 * at)).cause ?? []);
    expect(new Set(doubts.map(({ doubt }) => doubt))).toEqual(new Set(["stores-unchecked", "buffer-written"]));
  });

  test("a thread behind a condition that was not worked out is a suspect", () => {
    const { cause, suspects } = diagnosed("after-long-loop", { warp: undefined });
    expect(cause).toBeUndefined();
    expect(suspects.join()).toMatch(/`cells\[50\]` is 1900000000.*could not be worked out/);
  });

  test("a launch is clean only if all of it was followed", () => {
    const repaired = withWord("csr-scatter", 1900000000, 5);
    expect(diagnosed("csr-scatter", { ...repaired, warp: undefined }).ranClean).toBe(true);
    expect(diagnosed("csr-scatter", { read: undefined, warp: undefined }).ranClean).toBe(false);
  });

  test("a search that lacks its data says so", () => {
    expect(diagnosed("atomic-index", { read: undefined }).notes.join()).toContain("data that was not saved");
  });

  test("an architecture that cannot be decoded gives a note and no access", () => {
    expect(diagnosed("csr-column", { sm: 61 })).toEqual({
      suspects: [],
      advice: [],
      notes: [expect.stringContaining("sm_61")],
    });
  });
});

test("an index from an atomic is blamed on its counter", () => {
  const { cause, access, advice } = diagnosed("counter");
  expect([cause?.text, access?.argument]).toEqual(["`tail[0]` is 4000000000; `queue` has 64 elements", 1]);
  expect(advice.join()).toContain("Clear the counters");
});
