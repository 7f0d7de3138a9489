/** A program gets from each call what it gets without us. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execute, faultscene, faultsceneJson, nvcc, WORK } from "./harness.mjs";

const PROGRAM = fileURLToPath(new URL("../faults/raise/calls.py", import.meta.url));
const CATEGORIES = { memory: "memory-fault", assert: "device-assert" };
const FIRST_CALLS = ["synchronize", "stream-query", "event-query", "copy", "item", "graph-replay"];

async function checkRaise(fault, first) {
  const label = `raise-${fault}-${first}`;
  const out = join(WORK, "scenes", label);
  const plain = await execute("python3", [PROGRAM, fault, first]);
  const ours = await faultscene(label, ["run", "--out", out, "--", "python3", PROGRAM, fault, first]);
  assert.match(plain.stdout, /^synchronize raised/m, plain.stderr);
  assert.deepEqual([ours.status, ours.stdout], [plain.status, plain.stdout]);
  const { findings } = await faultsceneJson(`${label}.explain`, ["explain", out]);
  assert.deepEqual(
    findings.map(({ category }) => category),
    [CATEGORIES[fault]],
  );
}

export const raises = Object.keys(CATEGORIES).flatMap((fault) =>
  FIRST_CALLS.map((first) => [`raise: ${fault}, first seen by ${first}`, () => checkRaise(fault, first)]),
);

const SOURCE = fileURLToPath(new URL("../faults/raise/calls.cu", import.meta.url));
const KINDS = ["load", "last-store", "atomic", "misaligned", "assert", "flood", "in-graph"];
const WAYS = ["synchronize", "stream-query", "event-query", "copy", "async-copy", "exit"];
const REPEATS = Number(process.env.FAULTSCENE_TEST_REPEATS ?? 20);
const REPLAYED = Number(process.env.FAULTSCENE_TEST_REPLAYED ?? REPEATS);

async function checkUnchanged(kind, way) {
  const program = await nvcc(SOURCE, "calls");
  const plain = await execute(program, [kind, way]);
  assert.match(
    plain.stdout,
    way === "exit" ? /^healthy 0\n$/ : new RegExp(`^healthy 0\n${way} 7\\d\\d\n[^]*copied -1 -1\n$`),
  );
  const out = join(WORK, "scenes", `calls-${kind}-${way}`);
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    // A replay comes after the program has gone on, and takes most of the time.
    const replays = repeat < REPLAYED;
    const options = ["--out", out, "--max-scenes", "1", ...(replays ? [] : ["--no-core"])];
    const ours = await faultscene(`calls-${kind}-${way}`, ["run", ...options, "--", program, kind, way]);
    assert.deepEqual([ours.status, ours.stdout], [plain.status, plain.stdout]);
    if (way !== "exit") assert.match(ours.stderr, replays ? /^ {2}calls\.cu:\d+ /m : /^scene saved/m);
  }
}

/** To be run four at a time. */
export const unchanged = KINDS.flatMap((kind) =>
  WAYS.map((way) => [`${kind}, seen by ${way}`, () => checkUnchanged(kind, way)]),
);
