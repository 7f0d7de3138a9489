import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { explain, type Finding, redactReport, renderTerminal } from "../../src/index.js";
import { resultLine } from "../../src/inputs/result-line.js";
import { renderSceneFooter } from "../../src/render/terminal/report.js";
import { assertLine, findingsIn, ILLEGAL, timeoutLine } from "../logs/support.js";
import { fixture, folderOf } from "../support/cli.js";
import { DEMO_SCENE } from "../support/driver.js";

describe("the result line", async () => {
  const report = await explain([DEMO_SCENE], { localSources: false });
  const finding = { ...report.findings[0]!, process: { ...report.findings[0]!.process, rank: 1 } };
  const line = resultLine(finding, "my scenes/k");
  const printed = renderTerminal({ ...report, findings: [finding] });
  const footer = renderSceneFooter({ folder: "my scenes/k", bytes: 1, finding }, { colour: false });
  const { category, vendor, summary } = finding;
  const SAME = [{ category, vendor, summary, kernel: { name: finding.kernel!.name }, process: { rank: 1 } }];

  it("gives back the fault, and holds only what the report prints", async () => {
    const findings = await findingsIn(line);
    expect(findings).toMatchObject(SAME);
    expect(findings[0]!.facts).toContainEqual({ label: "because", value: finding.cause!.text, share: "data" });
    expect(findings[0]!.advice[0]).toContain("explain 'my scenes/k'");
    const { category: _, vendor: __, ...fields } = JSON.parse(line.slice(line.indexOf("{")));
    for (const value of Object.values(fields)) expect(printed + footer).toContain(String(value));
    expect(line.length).toBeLessThan(400);
  });

  it("is read in place of the report above it", async () => {
    expect(await findingsIn(printed, footer, line)).toEqual([
      { ...(await findingsIn(line))[0], evidence: [expect.not.objectContaining({ repeats: 2 })] },
    ]);
  });

  it.each([
    (text: string) => `[default1]:${text}`,
    (text: string) => ` 1: \x1b[2m${text}\x1b[0m\r`,
    (text: string) => `an unknown launcher says> ${text} (repeated)`,
    (text: string) => `${JSON.stringify({ log: `${text}\n` })}`,
  ])("survives a launcher: %#", async (wrap) => {
    expect(await findingsIn(timeoutLine(0), wrap(line))).toMatchObject(SAME);
  });

  it("is one line of plain ASCII that reads back, whatever the text", async () => {
    const awkward = fc.constantFrom(assertLine(1), ILLEGAL, "[rank3]: ", "(a pid=4) ", "\x1b[31m", "\n", "\u202e", "}");
    const text = fc.array(fc.oneof(awkward, fc.string({ unit: "binary" })), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(text, async (pieces) => {
      const odd: Finding = { ...finding, summary: `x${pieces.join("").slice(0, 190)}` };
      expect(resultLine(odd, "k")).toMatch(/^[ -~]+$/);
      expect(await findingsIn(resultLine(odd, "k"))).toMatchObject([{ category, summary: odd.summary }]);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it("is no finding when it is cut or damaged, and is not printed without a kernel", async () => {
    expect(await findingsIn(line.slice(0, 60), line.replace(`"${category}"`, '"other"'))).toEqual([]);
    expect(resultLine({ ...finding, kernel: undefined }, "k")).toBe("");
  });

  it("carries no value into a shared report", async () => {
    const shared = await redactReport(await explain([folderOf({ log: line })]), "symbols");
    expect(JSON.stringify(shared)).not.toContain(finding.cause!.text);
  });

  it("does not hide an older release's report in the same log", async () => {
    const old = readFileSync(fixture("jobs/recorded/bad-column-gloo-watched.log"), "utf8");
    expect(JSON.stringify(await findingsIn(old, printed, footer, line))).toContain("357.6 GiB past the end");
  });
});
