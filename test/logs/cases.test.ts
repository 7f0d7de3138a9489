import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { renderTerminal } from "../../src/render/terminal.js";
import { describeWith, shared } from "../support/needs.js";
import { findingsIn, healthyOutput } from "./support.js";

describeWith({ cases: shared("cases") }, "public NVIDIA reports, buried in a job's output", ({ cases }) => {
  const around = healthyOutput(12_000).join("\n");

  it.each(readdirSync(cases).filter((name) => name.startsWith("nvidia-")))("%s", async (name) => {
    const expected = JSON.parse(readFileSync(join(cases, name, "expected.json"), "utf8"));
    const findings = await findingsIn(around, readFileSync(join(cases, name, "input.log"), "utf8"), around);
    expect(findings.map(({ category }) => category)).toEqual(expected.category === "none" ? [] : [expected.category]);
    if (expected.kernel) expect(findings[0]!.kernel!.name).toBe(expected.kernel);
    const shown = renderTerminal({ schema: 1, findings, notes: [] }, { colour: false });
    if (findings.length > 0) for (const fact of expected.facts) expect(shown).toContain(fact);
  });
});
