/** The probe sees a launch however it is made, and gets along with what else runs in the program. */
import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { faultscene, faultsceneJson, nvcc, WORK } from "./harness.mjs";

const ENTRIES = ["per-thread", "cooperative", "cluster", "packed", "built-graph", "updated-graph"];
export const source = (name) => fileURLToPath(new URL(`../faults/launches/${name}`, import.meta.url));

async function watch(label, command, ...options) {
  const out = join(WORK, "scenes", label);
  const run = await faultscene(label, ["run", "--out", out, ...options, "--", ...command]);
  return { run, report: existsSync(out) ? await faultsceneJson(`${label}.explain`, ["explain", out]) : undefined };
}

async function findingOfEntry(name, ...options) {
  const program = await nvcc(source("entries.cu"), "entries", "--default-stream=per-thread", "-lcuda");
  return (await watch(`entry-${name}`, [program, name], ...options)).report.findings[0];
}

async function checkFlood() {
  const { category, kernel, stack, cause, facts } = await findingOfEntry("flood");
  assert.deepEqual([category, kernel.name], ["memory-fault", "fillRows"]);
  assert.ok(stack[0].line && cause);
  assert.match(JSON.stringify(facts), /a replay comes to it/);
}

/** Explains the scene as if its core were lost, as on a full disk. */
async function checkNextIsNotBlamed(name) {
  await findingOfEntry(name, "--on-fault", "abort");
  const out = join(WORK, "scenes", `entry-${name}`);
  for (const scene of readdirSync(out)) rmSync(join(out, scene, "core.nvcudmp"), { force: true });
  const report = await faultsceneJson(`entry-${name}.coreless`, ["explain", out]);
  for (const { kernel } of report.findings) assert.notEqual(kernel?.name, "idle");
  assert.match(
    JSON.stringify([report.notes, report.findings.map(({ summary, suspects }) => [summary, suspects])]),
    /fillRows/,
  );
}

async function checkEntry(name) {
  const finding = await findingOfEntry(name);
  assert.deepEqual(finding.cause.element.index, [7]);
  assert.deepEqual(
    finding.arguments.map(({ buffer }) => buffer?.savedBytes),
    [128, 128, 128],
  );
}

async function checkProfiled() {
  const { report } = await watch("profiled", ["python3", source("beside.py"), "profiled"]);
  assert.equal(report.findings[0].category, "device-assert");
  assert.match(report.findings[0].kernel.name, /index_elementwise_kernel/);
  assert.equal(report.findings[0].cause.element.value, "9");
}

async function checkNoHang() {
  const { run, report } = await watch("healthy", ["python3", source("beside.py"), "healthy"], "--hang", "2");
  assert.deepEqual([run.status, run.stdout, report], [0, `${256 ** 3}\n`, undefined]);
}

export const launches = [
  ...ENTRIES.map((name) => [`launch: ${name}`, () => checkEntry(name)]),
  [
    "launch: with the core lost, the kernel after a bad last store is not blamed",
    () => checkNextIsNotBlamed("store-then-idle"),
  ],
  ["launch: under a profiler the answer is whole", checkProfiled],
  ["launch: --hang leaves a healthy program alone", checkNoHang],
];

export const floods = [
  ["a flood of faults has its line and cause, on the page that the GPU recorded", checkFlood],
  ["a flood of faults is not blamed on the kernel after it", () => checkNextIsNotBlamed("flood-then-idle")],
];
