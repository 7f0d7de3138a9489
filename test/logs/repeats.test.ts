import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { hashLine, Repeats } from "../../src/logs/repeats.js";
import { findingsIn, ILLEGAL, xidLine } from "./support.js";

const times = (count: number, line: (at: number) => string) =>
  Array.from({ length: count }, (_, at) => line(at)).join("\n");
const xid = (code: number, at = 0, pci?: string) => xidLine(code, `Ch ${String(at).padStart(8, "0")}`, pci);

// Past 256 repeats, lines are neither described nor decoded.
describe.each([300, 2000])("after %i lines that differ only in their numbers", (count) => {
  it("another Xid is another fault, and later repeats are still the first one's", async () => {
    const flood = times(count, (at) => xid(43, at));
    const findings = await findingsIn(flood, xid(79, 5, "0000:41:00"), flood);
    expect(findings.map(({ category, evidence: [first] }) => [category, first!.line, first!.repeats])).toEqual([
      ["memory-fault", 1, 2 * count],
      ["hardware", count + 1, undefined],
    ]);
  });

  it.each([
    ["a known code", 700],
    ["a code that no rule knows", 998],
  ])("another CUDA error code is read, after %s", async (_, code) => {
    const findings = await findingsIn(
      times(count, (at) => `step ${at}: CUDA error ${code}`),
      "step 7: CUDA error 214",
    );
    expect(findings.map(({ category }) => category)).toContain("hardware");
  });

  it("another GPU and another rank are named", async () => {
    const [lost] = await findingsIn(
      times(count, () => xid(79, 0, "0000:41:00")),
      xid(79, 0, "0000:42:00"),
    );
    expect(lost!.facts).toContainEqual(expect.objectContaining({ value: "0000:41:00, 0000:42:00" }));
    const [fault] = await findingsIn(
      times(count, () => `[rank0]: ${ILLEGAL}`),
      `[rank5]: ${ILLEGAL}`,
    );
    expect(fault!.ranks!.map(({ rank }) => rank)).toEqual([0, 5]);
  });
});

it("every rank of a large job is heard", async () => {
  const [fault] = await findingsIn(times(3000, (at) => `[rank${at >> 1}]: ${ILLEGAL}`));
  expect(fault!.ranks).toHaveLength(1500);
});

describe("counting repeats", () => {
  function run(lines: [step: number, code: number][]) {
    const repeats = new Repeats<number>();
    let reads = 0;
    const results = lines.flatMap(([step, code]) => {
      const bytes = Buffer.from(`step ${step}: error ${code}`);
      const read = () => {
        reads++;
        return [code];
      };
      return repeats.handle(hashLine(bytes, 0), 2, read, () => {});
    });
    return { results, reads };
  }

  it("gives every line the result that reading it would", () => {
    const lines = fc.array(fc.tuple(fc.nat(400), fc.constantFrom(13, 43, 79)), { maxLength: 2000, size: "max" });
    const property = fc.property(lines, (all) => void expect(run(all).results).toEqual(all.map(([, code]) => code)));
    fc.assert(property, { seed: 1, numRuns: 20 });
  });

  it("stops reading two floods that are interleaved", () => {
    expect(run(Array.from({ length: 5000 }, (_, step) => [step, step % 2 ? 13 : 43])).reads).toBeLessThan(100);
  });
});
