/** Arms `--guard`, and says at the end what it covered. */
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { choiceOr, GUARD_ALIGNMENTS, GUARD_SIDES } from "../../../model/choices.js";
import type { Run } from "../../../platform/capture.js";
import { sumOf } from "../../../util/lists.js";
import { formatBytes, plural } from "../../../util/units.js";

/** In the order of `Tally` in probe/cuda/guard_ledger.h. */
const TALLIES = [
  ...(["guarded", "overBudget", "exempt", "pooled", "quarantined"] as const),
  ...(["mostWasted", "onHost", "notShared", "unknownTorch"] as const),
];
type Tally = Record<(typeof TALLIES)[number], number>;

/** Each process has a file. */
function readTally(folder: string): Tally {
  const files = readdirSync(folder)
    .map((name) => readFileSync(join(folder, name)))
    .filter(({ length }) => length === 8 * TALLIES.length);
  const sums = TALLIES.map((name, at) => [name, sumOf(files, (file) => Number(file.readBigInt64LE(8 * at)))]);
  return Object.fromEntries(sums);
}

export class Guards {
  readonly #folder: string;
  readonly #side: (typeof GUARD_SIDES)[number];
  readonly #alignment: number;

  constructor(private readonly run: Run) {
    const { guardSide, guardAlign } = run.settings;
    this.#side = choiceOr("guardSide", guardSide, GUARD_SIDES, "end", run.tell);
    this.#alignment = Number(choiceOr("guardAlign", guardAlign?.toString(), GUARD_ALIGNMENTS, "16", run.tell));
    this.#folder = join(run.workFolder, "guards");
    mkdirSync(this.#folder);
  }

  variables(): Record<string, string> {
    const { guardSkip = "", guardBudget = 0 } = this.run.settings;
    return {
      FAULTSCENE_PROBE_GUARD_FOLDER: this.#folder,
      FAULTSCENE_PROBE_GUARD_START: this.#side === "start" ? "1" : "0",
      FAULTSCENE_PROBE_GUARD_ALIGNMENT: String(this.#alignment),
      FAULTSCENE_PROBE_GUARD_BUDGET: String(Math.ceil(guardBudget)),
      FAULTSCENE_PROBE_GUARD_SKIP: guardSkip.replace(/\s*,\s*/g, ",").trim(),
    };
  }

  /** After a fault, only what went wrong with the guards themselves is worth a line. */
  tell(hasFaulted: boolean): void {
    const tally = readTally(this.#folder);
    const lines = [
      !hasFaulted && this.#coverage(tally),
      tally.unknownTorch > 0 && "--guard does not know this PyTorch's allocator, so its tensors had no guards",
      tally.onHost > 0 &&
        `--guard left no room for ${formatBytes(tally.onHost)}, which lay in the host's slower memory; lower --guard-budget`,
      tally.notShared > 0 &&
        "the program could not share a guarded buffer with another process; exempt what allocates it with --guard-skip",
    ];
    for (const line of lines) if (line) this.run.tell(line);
  }

  #coverage({ guarded, overBudget, exempt, pooled, quarantined, mostWasted }: Tally): string {
    const all = guarded + overBudget + exempt + pooled;
    if (all === 0) return "--guard saw no allocation that it can guard";
    const left = Object.entries({ "over the budget": overBudget, exempt, "in graphs' or other pools": pooled })
      .filter(([, count]) => count > 0)
      .map(([why, count]) => `${count} ${why}`);
    const where =
      this.#side === "end"
        ? `at the end, with up to ${plural(this.#alignment - 1, "byte")} of slack`
        : "at the start, with no slack";
    return (
      `--guard covered ${guarded} of ${plural(all, "allocation")}${left.length > 0 ? ` (${left.join(", ")})` : ""} ` +
      `${where}, and ${quarantined} after their free, for ${formatBytes(mostWasted)} more memory; ` +
      `--guard-side ${this.#side === "end" ? "start" : "end"} checks the other side`
    );
  }
}
