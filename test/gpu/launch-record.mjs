/** With no probe, the record that Python keeps of Triton's launches names the line. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { faultscene, faultsceneJson, WORK } from "./harness.mjs";
import { source } from "./launches.mjs";

const PROGRAM = source("record.py");
const LINE =
  readFileSync(PROGRAM, "utf8")
    .split("\n")
    .findIndex((text) => text.endsWith("# LAUNCH")) + 1;

async function recorded(variant, name, env) {
  const [label, out] = [`record-${variant}`, join(WORK, "scenes", `record-${variant}`)];
  const run = await faultscene(label, ["run", "--out", out, "--no-probe", "--", "python3", PROGRAM, name], env);
  return { run, report: run.status === 0 ? undefined : await faultsceneJson(`${label}.explain`, ["explain", out]) };
}

function checkProven({ run, report }, category) {
  const [finding] = report?.findings ?? [];
  const [table, rows] = finding?.arguments ?? [];
  assert.deepEqual(
    [finding?.category, finding?.kernel?.name, finding?.process?.stack?.[0].line, table?.buffer?.shape, rows?.name],
    [category, "gather", LINE, [16, 8], "rows"],
    run.stderr,
  );
}

async function checkRecord(test) {
  const [illegal, blocking, asserted, cost] = await Promise.all([
    recorded("illegal-access", "illegal-access"),
    recorded("blocking", "illegal-access", { CUDA_LAUNCH_BLOCKING: "1" }),
    recorded("assert", "assert"),
    recorded("cost", "cost"),
  ]);
  test.diagnostic(`nanoseconds a launch: ${cost.run.stdout.trim() || cost.run.stderr}`);
  const [{ category, kernel, causes }] = illegal.report.findings;
  assert.deepEqual(
    [category, kernel, causes?.find(({ place }) => place)?.place],
    ["memory-fault", undefined, `${PROGRAM}:${LINE}`],
    illegal.run.stderr,
  );
  checkProven(asserted, "device-assert");
  checkProven(blocking, "memory-fault");
  assert.equal(cost.run.status, 0);
}

export const launchRecord = [["launch-record", checkRecord]];
