/** Has a held Python process list its tensors. */
import { readFileSync, rmSync } from "node:fs";
import * as v from "valibot";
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

export async function takePythonInventory(
  held: HeldProcess,
  path: string,
): Promise<{ inventory: PythonInventory; note?: string }> {
  const { done } = await held.ask("inventory", PATIENCE_MS, path).catch(() => ({ done: false }));
  const parts = partsIn(path);
  const inventory: PythonInventory = Object.assign({}, ...parts);
  if (!done) return { inventory, note: "Tensors may be unnamed: Python was busy, and did not list them in time." };
  if (parts.length > 0) return { inventory };
  return {
    inventory,
    note: "Tensors are unnamed: this Python did not load faultscene's hook (-I, -E or -S).",
  };
}
