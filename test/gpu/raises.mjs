/** Under `--on-fault raise`, a program gets from each call what it gets without us. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execute, faultscene, faultsceneJson, WORK } from "./harness.mjs";

const PROGRAM = fileURLToPath(new URL("../faults/raise/calls.py", import.meta.url));
const CATEGORIES = { memory: "memory-fault", assert: "device-assert" };
const FIRST_CALLS = ["synchronize", "stream-query", "event-query", "copy", "item", "graph-replay"];

async function checkRaise(fault, first) {
  const label = `raise-${fault}-${first}`;
  const out = join(WORK, "scenes", label);
  const plain = await execute("python3", [PROGRAM, fault, first]);
  const ours = await faultscene(label, [
    "run",
    "--on-fault",
    "raise",
    "--out",
    out,
    "--",
    "python3",
    PROGRAM,
    fault,
    first,
  ]);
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
