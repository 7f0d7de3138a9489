/** Puts pairs of tensors in the order in which they were computed, as far as that can be known. */
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { fileSource } from "../formats/bytes.js";
import { readText } from "../formats/text/lines.js";
import { type Divergence, ORDER_FILE } from "../model/comparison.js";
import { sole } from "../util/lists.js";
import type { Matching } from "./match.js";

export interface Sequence {
  order: Divergence["order"];
  pairs: Matching["pairs"];
  /** The inputs of modules. One is saved only where it is no earlier output, so it may be on one side only. */
  inputs: Set<string>;
}

const Step = v.pipe(v.string(), v.parseJson(), v.object({ name: v.string(), input: v.optional(v.boolean()) }));
type Step = v.InferOutput<typeof Step>;

const childrenOf = (path: string) =>
  statSync(path, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(path) : [];

/** `run --out DIR` puts a recording under a name with the time, which the other side does not share. */
export function recordingAt(path: string): string {
  const recording = sole(childrenOf(path).filter((name) => /^(?:outputs|launches)-\d{8}-\d{4}/.test(name)));
  return recording && stepsAt(join(path, recording)).length > 0 ? join(path, recording) : path;
}

/** Those of each rank too. A line that a killed program cut short is passed over. */
function stepsAt(path: string): Step[] {
  const processes = childrenOf(path).filter((name) => /^(?:rank|process)\d/.test(name));
  return ["", ...processes].flatMap((process) => {
    const file = join(path, process, ORDER_FILE);
    const lines = existsSync(file) ? readText(fileSource(file)).split("\n") : [];
    return lines.flatMap((line) => {
      const step = v.safeParse(Step, line);
      return step.success
        ? { ...step.output, name: process ? `${process}/${step.output.name}` : step.output.name }
        : [];
    });
  });
}

/** safetensors sorts by dtype and then by name, and a folder by name. */
function isAlphabetical(tensors: { name: string; dtype: string }[]): boolean {
  return tensors.every(({ name, dtype }, at) => {
    const last = tensors[at - 1];
    return !last || last.dtype !== dtype || last.name.replaceAll("/", ".") <= name.replaceAll("/", ".");
  });
}

const byNumbers = new Intl.Collator("en", { numeric: true }).compare;

export function inSequence(pairs: Matching["pairs"], paths: readonly [string, string]): Sequence {
  const recorded = paths.map(stepsAt);
  const inputs = new Set(recorded.flat().flatMap(({ name, input }) => (input ? name : [])));
  for (const side of [0, 1] as const) {
    const places = new Map(recorded[side]?.map(({ name }, at) => [name, at]));
    const placeOf = (pair: Matching["pairs"][number]) => places.get(pair[side].name) ?? places.size;
    if (places.size > 0) return { order: "recorded", pairs: pairs.toSorted((a, b) => placeOf(a) - placeOf(b)), inputs };
  }
  const isStored = childrenOf(paths[0]).length === 0 && !isAlphabetical(pairs.map(([tensor]) => tensor));
  if (isStored) return { order: "stored", pairs, inputs };
  return { order: "names", pairs: pairs.toSorted(([a], [b]) => byNumbers(a.name, b.name)), inputs };
}
