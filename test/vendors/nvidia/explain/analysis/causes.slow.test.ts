import fc from "fast-check";
import { expect, test } from "vitest";
import type { FaultSite } from "../../../../../src/vendors/nvidia/explain/analysis/site.js";
import { Budget } from "../../../../../src/vendors/nvidia/isa/emulator/budget.js";
import { diagnosed, names, open } from "./sites.js";
import { diagnoseInWords, judge } from "./truth.js";

const accesses = names.filter((name) => open(name).site.fault !== "assert");

test.each<[string, Partial<FaultSite>, number?]>([
  ["with no buffers", { read: undefined }],
  ["from the core alone", { read: undefined, regionAt: undefined }],
  ["had the warp exited", { warp: undefined }, 20_000],
  ["with no steps", {}, 0],
])("%s, none has a wrong fact", (_, changes, steps) => {
  const wrong = accesses.flatMap((name) =>
    judge(open(name).truth, diagnosed(name, changes, steps)).wrong.map((fact) => `${name}: ${fact}`),
  );
  expect(wrong).toEqual([]);
});

test("damaged code never throws", () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(7)), { minLength: 1, maxLength: 12 });
  const property = fc.property(fc.constantFrom(...names), damage, fc.boolean(), (name, flips, hasExited) => {
    const { site } = open(name);
    const { bytes } = site.codeAt(site.pc)!;
    for (const [at, bit] of flips) bytes[at % bytes.length] ^= 1 << bit;
    expect(
      diagnoseInWords({ ...site, warp: hasExited ? undefined : site.warp }, new Budget(1000)).notes,
    ).toBeInstanceOf(Array);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
