import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { memorySource } from "../../../src/formats/bytes.js";
import { flightRecorderReader } from "../../../src/frameworks/distributed/flight-recorder/reader.js";
import { inputFile } from "../../../src/inputs/unpack.js";
import { type Fault, type Layout, programOf, simulate } from "./simulated-job.js";

const sizeOf = ({ tp, pp, dp }: Layout) => tp * pp * dp;
const upTo = (max: number) => fc.integer({ min: 1, max });
const layouts = fc
  .record({
    tp: fc.constantFrom(1, 2, 4),
    pp: upTo(4),
    dp: upTo(2),
    batched: fc.boolean(),
    ahead: upTo(20),
    keeps: fc.constantFrom("all", "ring", "active"),
    timing: fc.boolean(),
  })
  .filter((layout) => sizeOf(layout) > 2);

function jobs(faults: number, kinds: Fault["kind"][], missing = 0) {
  return layouts.chain((layout) => {
    const rank = fc.nat(sizeOf(layout) - 1);
    const fault = fc.record({ rank, at: fc.nat(90).map((percent) => percent / 100), kind: fc.constantFrom(...kinds) });
    return fc.record({
      layout: fc.constant(layout),
      faults: fc.uniqueArray(fault, { minLength: Math.min(1, faults), maxLength: faults, selector: (one) => one.rank }),
      missing: fc.array(rank, { maxLength: missing }),
    });
  });
}

async function read(dumps: string[], missing: number[] = []) {
  const files = dumps.flatMap((text, rank) =>
    missing.includes(rank) ? [] : inputFile(memorySource(Buffer.from(text), `trace_${rank}`)),
  );
  const [finding] = (await flightRecorderReader.explain({ files, logs: [], logFindings: [] })).findings;
  const { nodes = [], roots = [], cycles = [] } = finding?.waits ?? {};
  return {
    finding,
    named: finding?.ranks?.flatMap(({ rank, state }) => (state === "absent" ? rank : [])) ?? [],
    ends: [...roots, ...cycles.flat()].map((at) => nodes[at]!.rank),
  };
}

const check = <Job>(some: fc.Arbitrary<Job>, holds: (job: Job) => Promise<void>) =>
  fc.assert(fc.asyncProperty(some, holds), { numRuns: Number(process.env.FUZZ_RUNS ?? 25) });

describe("simulated jobs", () => {
  it("finds nothing in a healthy one, whichever dumps are missing", () =>
    check(jobs(0, ["host"], 2), async ({ layout, missing }) => {
      expect((await read(simulate(layout, []).dumps, missing)).finding).toBeUndefined();
    }));

  it("ends the waits at the one rank that stopped, and there alone", () =>
    check(jobs(1, ["host", "error"]), async ({ layout, faults }) => {
      expect((await read(simulate(layout, faults).dumps)).ends).toEqual([faults[0]!.rank]);
    }));

  it("names both of two hosts that stopped, if the dumps go back to the start", () =>
    check(jobs(2, ["host"]), async ({ layout, faults }) => {
      const { dumps, struck } = simulate({ ...layout, keeps: "all", ahead: 200 }, faults);
      expect(new Set((await read(dumps)).named)).toEqual(new Set(struck.map(({ rank }) => rank)));
    }));

  it("names a rank whose kernel never ends if calls are timed, and suspects it otherwise", () =>
    check(jobs(1, ["kernel"]), async ({ layout, faults }) => {
      const { named, ends } = await read(simulate(layout, faults).dumps);
      expect(named).toEqual(layout.timing ? [faults[0]!.rank] : []);
      expect(ends).toContain(faults[0]!.rank);
    }));

  it("never blames a healthy rank, a link or the order of calls, and counts the dumps", () =>
    check(jobs(2, ["host", "kernel", "error"], 2), async ({ layout, faults, missing }) => {
      const { finding, named } = await read(simulate(layout, faults).dumps, missing);
      expect(faults.map(({ rank }) => rank)).toEqual(expect.arrayContaining(named));
      for (const { kind, certainty } of finding?.causes ?? []) {
        expect(`${certainty} ${kind}`).not.toMatch(/failed-link|proven (?:wait-cycle|collective-mismatch)/);
      }
      if (finding) expect(finding.waits?.read).toBe(sizeOf(layout) - new Set(missing).size);
    }));

  it("finds the cycle that a rank makes by swapping two calls", () =>
    check(fc.tuple(layouts, fc.nat(), fc.nat()), async ([some, anyRank, anyPlace]) => {
      const layout = { ...some, tp: 2, dp: 2 };
      const [program, rank] = [programOf(layout), anyRank % sizeOf(layout)];
      const own = program.ops[rank]!;
      // The call of the data-parallel group, which the whole job's follows.
      const places = own.flatMap(({ name, group }, at) => (name === "all_reduce" && group > 0 ? at : []));
      const at = places[anyPlace % places.length]!;
      own.splice(at, 2, own[at + 1]!, own[at]!);
      for (const place of [at, at + 1]) own[place]!.meeting.find(([other]) => other === rank)![1] = place;
      const { finding, named, ends } = await read(simulate(layout, [], program).dumps);
      expect(finding?.causes).toMatchObject([{ kind: "wait-cycle", certainty: "proven" }]);
      expect([named, ends.length, ends.includes(rank)]).toEqual([[], 2, true]);
    }));

  it("names two stopped ranks among 1,024", async () => {
    const layout: Layout = { tp: 8, pp: 4, dp: 32, batched: false, ahead: 12, keeps: "active", timing: false };
    const faults: Fault[] = [
      { rank: 77, at: 0.33, kind: "error" },
      { rank: 900, at: 0.33, kind: "host" },
    ];
    const { finding, named } = await read(simulate(layout, faults).dumps);
    expect(named).toEqual([77, 900]);
    expect(finding?.waits).toMatchObject({ read: 1024, size: 1024, nodes: { length: 1024 } });
  });
});
