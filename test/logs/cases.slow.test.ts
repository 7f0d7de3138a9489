import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { firstCauses } from "../../src/correlate/first-cause.js";
import { explain } from "../../src/explain/explain.js";
import { fileSource } from "../../src/formats/bytes.js";
import { loadScanner } from "../../src/inputs/loaded.js";
import { readLog } from "../../src/logs/read.js";
import { Scanner } from "../../src/logs/scan.js";
import { structureRules } from "../../src/logs/structure/index.js";
import { renderTerminal } from "../../src/render/terminal/report.js";
import { fixture, folderOf } from "../support/cli.js";
import { describeWith, shared } from "../support/needs.js";
import { healthyOutput } from "./support.js";

/** A recorded job's output, in two parts: the second starts with the first line that has this text. */
function cutBefore(name: string, text: string): [string, string] {
  const log = readFileSync(fixture("jobs/recorded", name), "utf8");
  const at = log.lastIndexOf("\n", log.indexOf(text));
  return [log.slice(0, at), log.slice(at)];
}

describeWith({ cases: shared("cases") }, "public reports, buried in a job's output", ({ cases }) => {
  const [start] = cutBefore("bad-token-nccl-watched.log", "Assertion `");
  const [, teardown] = cutBefore("bad-column-nccl.log", "closing signal SIGTERM");
  const steps = healthyOutput(12_000).join("\n");
  // Further steps would show that the job had lived through the error.
  const chatter = steps.replace(/.*(?:: loss |it\/s).*\n/g, "");

  it.each(readdirSync(cases))("%s", async (name) => {
    const expected = JSON.parse(readFileSync(join(cases, name, "expected.json"), "utf8"));
    const report = readFileSync(join(cases, name, "input.log"), "utf8");
    const alone = await explain([folderOf({ log: report })]);
    const { findings } = await explain([folderOf({ log: [start, steps, report, chatter, teardown].join("\n") })]);
    expect(findings[0]?.category ?? "none").toBe(expected.category);
    expect(findings.map(({ category }) => category)).toEqual(alone.findings.map(({ category }) => category));
    if (expected.kernel) expect(JSON.stringify(findings[0]!.kernel)).toContain(expected.kernel);
    const screen = renderTerminal({ schema: 1, findings, notes: [] }).split("\n").slice(0, 60).join(" ");
    for (const fact of findings.length > 0 ? expected.facts : []) expect(screen.replace(/\s+/g, " ")).toContain(fact);
  });
});

describeWith({ cases: shared("cases"), open: shared("cases-open") }, "the method", (folders) => {
  it("leads with the right line in 80% of public reports, with no rule that knows a message", async () => {
    const scanners = [new Scanner(structureRules), await loadScanner()];
    const cases = Object.values(folders).flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
    const failing = cases.filter((path) => !path.includes("healthy"));
    const missed = failing.filter((path) => {
      const { facts } = JSON.parse(readFileSync(join(path, "expected.json"), "utf8"));
      const [[lead] = [], known = []] = scanners.map((scanner) => {
        const { findings, ending } = firstCauses(readLog(fileSource(join(path, "input.log")), scanner).observations);
        return (findings[0] ?? ending)?.evidence;
      });
      // The right line holds a fact of the label's, or is the one that all the rules together lead with.
      return !lead || !(lead.line === known[0]?.line || facts.some((fact: string) => lead.text.includes(fact)));
    });
    expect(missed.length / failing.length, missed.join("\n")).toBeLessThanOrEqual(0.2);
  });
});
