import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bundle } from "../../src/bundle/bundle.js";
import { explain } from "../../src/explain/explain.js";
import type { Report } from "../../src/model/report.js";
import { scratch } from "../support/cli.js";
import { describeWith, shared } from "../support/needs.js";

describeWith({ cases: shared("cases") }, "the bundle of a public report", ({ cases }) => {
  const logs = readdirSync(cases, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith("input.log"));

  test.each(logs)("%s still shows its first cause", async (name) => {
    const opened = async (share: "minimal" | "symbols") => {
      const out = join(scratch(), "report.zip");
      await bundle(join(cases, name), { share, out });
      return explain([out]);
    };
    const [whole, symbols, minimal] = [
      await explain([join(cases, name)]),
      await opened("symbols"),
      await opened("minimal"),
    ];
    const kind = ({ findings: [first] }: Report) => [first?.category, first?.vendor, first?.evidence.length];
    const told = ({ findings: [first] }: Report) => [first?.summary, first?.kernel?.name, first?.cause?.kind];
    expect([kind(symbols), kind(minimal)]).toEqual([kind(whole), kind(whole)]);
    expect(told(symbols)).toEqual(told(whole));
  });
});
