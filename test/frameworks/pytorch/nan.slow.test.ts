import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { redactReport } from "../../../src/bundle/bundle.js";
import { explain } from "../../../src/explain/explain.js";
import { userFrame } from "../../../src/model/frames.js";
import type { Report } from "../../../src/model/report.js";
import { faultscene, fixture, scratch } from "../../support/cli.js";
import { condaTool, describeWith } from "../../support/needs.js";

const PROGRAM = fixture("nan", "cases.py");
const SOURCE = readFileSync(PROGRAM, "utf8");
const CASES = [...SOURCE.matchAll(/^def (\w+)\(\)/gm)].map(([, name]) => name);

describeWith({ python: condaTool("python", "python") }, "run --nan", ({ python }) => {
  const reports = new Map<string, Report>();
  let watched: ReturnType<typeof faultscene>;

  beforeAll(async () => {
    const out = scratch();
    watched = faultscene(["run", "--nan", "--out", out, "--", python, "-B", PROGRAM, ...CASES]);
    for (const folder of readdirSync(out).filter((name) => name.startsWith("nan_"))) {
      const report = await explain([join(out, folder)]);
      reports.set(new RegExp(`PID (\\w+) ${report.findings[0].process?.pid}\\n`).exec(watched.stderr)![1], report);
    }
  }, 600_000);

  test.each([
    ["root_at_zero", "backward", "sqrt", "at-zero", 3, "Distance"],
    ["log_of_zero", "forward", "log", "at-zero", 2, undefined],
    ["empty_mask", "forward", "div", "zero-by-zero", 4, undefined],
    ["bad_input", "forward", "linear", "bad-input", 2, "Sequential.0"],
    ["written_in_place", "forward", "div_", "zero-by-zero", 2, undefined],
    ["from_a_worker", "forward", "expm1", "overflow", 2, undefined],
    ["ignored_targets", "forward", "cross_entropy_loss", "no-elements", 1, undefined],
    ["masked_row", "forward", "softmax", "masked", 2, undefined],
    ["hidden_by_where", "forward", "sqrt", "negative", 0, undefined],
    ["lost_epsilon", "optimizer", "Adam.step", "lost-epsilon", 1, "Sequential.0"],
    ["inference", "forward", "linear", "overflow", 2, "Sequential.2"],
    ["skipped_batch", "forward", "exp", "overflow", 2, undefined],
    ["scaler_cannot_help", "forward", "linear", "overflow", 0, "Sequential.0"],
    ["after_detach", "forward", "acos", "outside-domain", 0, undefined],
  ])("%s", (name, pass, operator, reason, step, module) => {
    const [finding, ...others] = reports.get(name)?.findings ?? [];
    expect(others).toEqual([]);
    expect(finding).toMatchObject({
      category: "accuracy",
      causes: [{ kind: "non-finite", reason, certainty: "proven" }],
      nonFinite: { step: { number: step }, origin: { pass, operator } },
    });
    expect(finding.nonFinite?.origin?.module).toBe(module);
    expect(userFrame(finding.process?.stack)?.source).toMatch(new RegExp(`# ${name}$`));
  });

  test("names the weight whose gradient was spoilt", () => {
    expect(reports.get("root_at_zero")?.findings[0].nonFinite).toMatchObject({ name: "Sequential.0.weight" });
  });

  test("finds nothing in masks, replaced values, a scaler's skipped steps or compiled code", () => {
    expect(CASES.filter((name) => name.startsWith("healthy_"))).toHaveLength(6);
    expect([...reports.keys()].filter((name) => name.startsWith("healthy_"))).toEqual([]);
    expect(watched.stderr).toContain("TORCHDYNAMO_DISABLE=1");
  });

  test("leaves results, random state, errors, warnings and compiled graphs as they were", () => {
    const plain = spawnSync(python, ["-B", PROGRAM, ...CASES], { encoding: "utf8" });
    expect(plain.stdout.match(/^RESULT/gm)).toHaveLength(CASES.length);
    expect(watched.stdout).toBe(plain.stdout);
  }, 600_000);

  test("saves the operator's inputs, and shares their values only at level data", async () => {
    const report = reports.get("after_detach")!;
    const [{ causes, arguments: inputs = [] }] = report.findings;
    expect(inputs[0].buffer).toMatchObject({ shape: [6, 4], summary: { count: 24 } });
    const value = (causes![0] as { scalars: { value: string }[] }).scalars[0].value;
    const shared = await redactReport(report, "code");
    expect(shared.findings[0].cause?.text).toBe("`acos` has no finite value at <value>");
    expect(JSON.stringify(shared)).not.toContain(value);
    expect(JSON.stringify(await redactReport(reports.get("bad_input")!, "minimal"))).not.toMatch(/features|cases\.py/);
  });
});
