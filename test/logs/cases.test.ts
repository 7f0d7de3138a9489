import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { explain } from "../../src/explain/explain.js";
import { renderTerminal } from "../../src/render/terminal.js";
import { folderOf } from "../explain/support.js";
import { fixture, ROOT } from "../support/cli.js";
import { describeWith, shared, tool } from "../support/needs.js";
import { healthyOutput } from "./support.js";

describeWith({ score: shared("score"), python3: tool("python3") }, "the scorer", ({ score, python3 }) => {
  it("finds every public report's first cause, and all its facts", () => {
    const { status, stdout } = spawnSync(python3, [score, "cases"], { cwd: ROOT, encoding: "utf8" });
    expect(stdout).toMatch(/^(\d+) of \1 first causes right, \1 reports complete\n$/);
    expect(status).toBe(0);
  }, 300_000);
});

describeWith({ cases: shared("cases") }, "public reports, buried in a job's output", ({ cases }) => {
  const job = readFileSync(fixture("jobs/recorded/bad-token-nccl-watched.log"), "utf8");
  const start = job.slice(0, job.lastIndexOf("\n", job.indexOf("Assertion `")));
  const teardown = job.slice(job.lastIndexOf("\n", job.indexOf("closing signal SIGTERM")));
  const steps = healthyOutput(12_000).join("\n");

  it.each(readdirSync(cases))("%s", async (name) => {
    const expected = JSON.parse(readFileSync(join(cases, name, "expected.json"), "utf8"));
    const report = readFileSync(join(cases, name, "input.log"), "utf8");
    const alone = await explain([folderOf({ log: report })]);
    const { findings } = await explain([folderOf({ log: [start, steps, report, steps, teardown].join("\n") })]);
    expect(findings[0]?.category ?? "none").toBe(expected.category);
    expect(findings.map(({ summary }) => summary)).toEqual(alone.findings.map(({ summary }) => summary));
    if (expected.kernel) expect(JSON.stringify(findings[0]!.kernel)).toContain(expected.kernel);
    const screen = renderTerminal({ schema: 1, findings, notes: [] }).split("\n").slice(0, 60).join(" ");
    for (const fact of findings.length > 0 ? expected.facts : []) expect(screen.replace(/\s+/g, " ")).toContain(fact);
  });
});
