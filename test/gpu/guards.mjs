/** `run --guard` finds what steps outside a buffer, and changes nothing else. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execute, faultNamed, faultscene, faultsceneJson, record, WORK } from "./harness.mjs";
import { checkFacts } from "./reports.mjs";

const ALIGNMENT = 16;
const program = (name) => fileURLToPath(new URL(`../faults/guard/${name}`, import.meta.url));
const resultsOf = ({ stdout }) => (stdout.match(/^RESULT.*/gm) ?? []).sort();
const guarded = (label, flags, command) =>
  faultscene(`guard-${label}`, ["run", "--guard", "--out", join(WORK, "scenes", label), ...flags, "--", ...command]);
const isFromGuard = ({ facts }) => facts?.some(({ id }) => id === "guard");

async function checkOverruns(test, side) {
  const flags = ["--guard-side", side, "--no-core", "--no-buffers"];
  const { stdout } = await guarded(`overruns-${side}`, flags, ["python3", program("overruns.py"), side]);
  const cases = stdout.match(/^\{.*/gm).map((line) => JSON.parse(line));
  const { findings } = await faultsceneJson(`overruns-${side}.explain`, [
    "explain",
    join(WORK, "scenes", `overruns-${side}`),
  ]);
  const slackOf = ({ shape: [rows, columns] }) => (side === "start" ? 0 : -(4 * rows * columns) & (ALIGNMENT - 1));
  const isPast = (each) => each.bytesOutside > slackOf(each);
  test.diagnostic(`${cases.filter(({ error }) => error).length} found; ${cases.filter(isPast).length} pass the slack`);
  assert.equal(cases.length, 24);
  assert.deepEqual(
    cases.filter((each) => isPast(each) !== /illegal memory access/.test(each.error)),
    [],
  );
  assert.ok(findings.length > 0 && findings.every(isFromGuard));
}

async function checkMiss(test, name, ...flags) {
  const recorded = await record(faultNamed("guard", name), "--guard", ...flags);
  checkFacts(test, recorded);
  assert.ok(isFromGuard(recorded.finding));
}

async function checkExempt(skip) {
  const done = await guarded(
    `skip-${skip}`,
    ["--guard-skip", skip],
    ["python3", program("misses.py"), "triton-dropped-tail"],
  );
  assert.deepEqual([done.status, resultsOf(done)], [0, ["RESULT 1000.0"]], done.stderr);
  assert.match(done.stderr, /\d exempt/);
}

async function checkSame(test, label, command, flags = []) {
  const plain = await execute(command[0], command.slice(1));
  assert.equal(plain.status, 0, plain.stderr);
  const ours = await guarded(label, flags, command);
  assert.deepEqual([ours.status, resultsOf(ours)], [0, resultsOf(plain)], ours.stderr.slice(-3000));
  assert.match(ours.stderr, /--guard covered [1-9]/);
  test.diagnostic(ours.stderr.match(/--guard (?:covered|left).*/g).join("; "));
}

const lines = readFileSync(program("misses.py"), "utf8").split("\n");
const SITE = `misses.py:${lines.findIndex((line) => line.endsWith("# ALLOCATED")) + 1}`;
const TWO_RANKS = ["python3", "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"];

export const overruns = ["end", "start"].map((side) => [
  `overruns at the ${side}`,
  (test) => checkOverruns(test, side),
]);

export const misses = [
  ...["past-end", "after-free", "triton-dropped-tail", "triton-stale-address", "cupy-one-too-many"].map((name) => [
    name,
    (test) => checkMiss(test, name),
  ]),
  ["before-start", (test) => checkMiss(test, "before-start", "--guard-side", "start")],
  ["an exempt kernel", () => checkExempt("total")],
  ["an exempt line", () => checkExempt(SITE)],
];

export const healthy = [
  ["the allocator", (test) => checkSame(test, "allocator", ["python3", program("allocator.py")])],
  ["two ranks", (test) => checkSame(test, "ranks", [...TWO_RANKS, program("models.py"), "llama", "eager"])],
  ...["llama", "resnet", "vit"].flatMap((model) =>
    ["eager", "compiled"].map((mode) => [
      `${model}, ${mode}`,
      (test) => checkSame(test, `${model}-${mode}`, ["python3", program("models.py"), model, mode]),
    ]),
  ),
];

export const fullUnderGuards = [
  [
    "a job that fills the GPU fits under guards",
    (test) => checkSame(test, "full", ["python3", program("allocator.py"), "full"], ["--guard-budget", "1G"]),
  ],
];
