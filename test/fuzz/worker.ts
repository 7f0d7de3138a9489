/**
 * Damages the samples in a folder, one file at a time, and runs a target on each result.
 * It is a process of its own, so that running out of memory or never ending is seen too.
 * Arguments: TARGET SAMPLES WORK SEED RUNS. It prints a line for each failure, whose input stays in WORK.
 */
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../src/util/errors.js";
import { Dice, mutate } from "./mutate.js";
import { TARGETS, type Target } from "./targets.js";

/** Processor time, which a busy machine does not stretch. A sound input takes a tenth of a second at most. */
const MAX_CPU_SECONDS = 3;
const MAX_RESIDENT_MIB = 1024;
const MAX_FAILURES = 8;

async function failureOf(target: Target, folder: string): Promise<string | undefined> {
  const before = process.cpuUsage();
  try {
    await TARGETS[target](folder);
  } catch (error) {
    if (!(error instanceof InputError)) return (error as Error).stack?.split("\n", 4).join(" ").slice(0, 700);
  }
  const seconds = process.cpuUsage(before).user / 1e6;
  if (seconds > MAX_CPU_SECONDS) return `took ${seconds.toFixed(1)} s`;
  return process.resourceUsage().maxRSS / 1024 > MAX_RESIDENT_MIB ? "took too much memory" : undefined;
}

const [target, samples, work, seed, runs] = process.argv.slice(2);
const names = readdirSync(samples).sort();
const failures = new Set<string>();
// Earlier findings first run as they are.
const found = names.filter((name) => name.startsWith("found"));
for (let run = -found.length; run < Number(runs) && failures.size < MAX_FAILURES; run++) {
  const dice = new Dice(Math.imul(Number(seed), 1_000_003) + Math.imul(run, 7919));
  const folder = join(work, `case${run}`);
  cpSync(join(samples, run < 0 ? found.at(run)! : dice.pick(names)), folder, { recursive: true });
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => join(folder, path));
  const file = dice.pick(paths.filter((path) => statSync(path).isFile()).sort());
  if (run >= 0) writeFileSync(file, mutate(readFileSync(file), dice));
  const failure = await failureOf(target as Target, folder);
  if (failure && !failures.has(failure)) console.log(`${file}: ${failure}`);
  else rmSync(folder, { recursive: true });
  if (failure) failures.add(failure);
}
