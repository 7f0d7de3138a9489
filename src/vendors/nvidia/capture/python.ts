/** Has a held Python process list its tensors. */
import { readFileSync, rmSync } from "node:fs";
import { basename } from "node:path";
import { pickBy } from "es-toolkit/object";
import * as v from "valibot";
import { launchesOf } from "../../../execution/launches.js";
import type { ProbeRecord } from "../../../execution/probe-file.js";
import { PythonInventory } from "../../../execution/python-file.js";
import type { HeldProcess } from "./held.js";

/** Another thread may never give up the GIL. */
const PATIENCE_MS = 2500;

function partsIn(path: string): PythonInventory[] {
  const parts: PythonInventory[] = [];
  try {
    for (const line of readFileSync(path, "utf8").trimEnd().split("\n")) {
      const part = v.safeParse(PythonInventory, JSON.parse(line));
      if (part.success) parts.push(part.output);
    }
    rmSync(path);
  } catch {
    // It stalled in the middle of a line, or never began.
  }
  return parts;
}

/** A large model has thousands of modules, and megabytes of compiled graphs. */
function neededOf(inventory: PythonInventory, state: ProbeRecord): PythonInventory {
  const open = launchesOf(state).filter(({ finished, lastFinished }) => !finished || lastFinished);
  const files = new Set(open.flatMap(({ stack }) => stack.map(({ file = "" }) => basename(file, ".py"))));
  const inductorGraphs = inventory.inductorGraphs?.filter(({ key }) => files.has(key));
  const called = new Set(state.frames.map(({ self }) => self));
  return {
    ...inventory,
    modules: inventory.modules && pickBy(inventory.modules, (_, address) => called.has(address)),
    inductorGraphs,
    tritonSources: inventory.tritonSources?.filter(({ name }) =>
      inductorGraphs?.some(({ code }) => code.includes(`def ${name}`)),
    ),
    tracedGraphs: inductorGraphs?.length ? inventory.tracedGraphs : undefined,
  } as PythonInventory;
}

export async function takePythonInventory(
  held: HeldProcess,
  path: string,
  state: ProbeRecord,
): Promise<{ inventory: PythonInventory; note?: string }> {
  const { done } = await held.ask("inventory", PATIENCE_MS, path).catch(() => ({ done: false }));
  const parts = partsIn(path);
  const inventory: PythonInventory = neededOf(Object.assign({}, ...parts), state);
  if (!done) return { inventory, note: "Tensors may be unnamed: Python was busy, and did not list them in time." };
  if (parts.length > 0) return { inventory };
  return {
    inventory,
    note: "Tensors are unnamed: this Python did not load faultscene's hook (-I, -E or -S).",
  };
}
