import type { OnProgress } from "../inputs/read.js";
import { type FaultGroup, GROUPING_SCHEMA, type Grouping, type Occurrence } from "../model/group.js";
import { checkList } from "../util/errors.js";
import { buckets } from "../util/lists.js";
import { type Survey, survey } from "./occurrences.js";
import { suspectMachines } from "./suspects.js";

const MAX_EXAMPLES = 5;

/** Sorts scenes, bundles and logs by the signatures of their faults. */
export async function group(paths: string[], options: { onProgress?: OnProgress } = {}): Promise<Grouping> {
  checkList(paths, "the paths");
  return groupingOf(await survey(paths, options.onProgress));
}

export function groupingOf({ occurrences, inputs, notes }: Survey): Grouping {
  const groups = buckets(occurrences, ({ signature }) => signature).map(([, faults]) => groupOf(faults));
  return { schema: GROUPING_SCHEMA, inputs, groups, suspects: suspectMachines(occurrences), notes };
}

function groupOf(faults: [Occurrence, ...Occurrence[]]): FaultGroup {
  const timed = faults
    .map((fault) => ({ fault, moment: Date.parse(fault.time ?? "") }))
    .filter(({ moment }) => !Number.isNaN(moment))
    .sort((a, b) => a.moment - b.moment)
    .map(({ fault }) => fault);
  const { signature, category, vendor, summary, kernel } = timed[0] ?? faults[0];
  return {
    signature,
    category,
    vendor,
    summary,
    kernel,
    count: faults.length,
    firstSeen: timed[0]?.time,
    lastSeen: timed.at(-1)?.time,
    hosts: buckets(faults, ({ process }) => process.host).map(([host, seen]) => ({ host, count: seen.length })),
    examples: (timed.length > 0 ? timed : faults).slice(0, MAX_EXAMPLES).flatMap(({ path }) => path ?? []),
  };
}
