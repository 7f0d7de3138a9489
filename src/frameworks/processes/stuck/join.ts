/** Joins the scenes that a job's hosts saved, and gives one finding for each time that a job stood still. */
import type { Finding } from "../../../model/report.js";
import type { Scene } from "../../../scene/open.js";
import { describeRanks } from "../../../util/ranks.js";
import type { StacksFile } from "../stacks/file.js";
import { localFinding, ranksFinding } from "./finding.js";
import { localWaits } from "./local.js";
import { type Rank, ranksIn, standstillOf, withOthers } from "./ranks.js";

export interface Part {
  file: StacksFile;
  scene?: Scene;
}

/** The parts of one standstill, by the ranks that each holds. */
type Occasion = Map<number, { rank: Rank; part: Part }>;

/** A host keeps its last look until another's wait has timed out. */
const SAME_OCCASION_MS = 3600_000;

/** A job that is started again meets at the same place, but its ranks then come a second time. */
function intoOccasions(parts: Part[]): Occasion[] {
  const occasions: Occasion[] = [];
  const latest = new Map<string, { occasion: Occasion; time: number }>();
  for (const part of parts.toSorted((a, b) => a.file.time.localeCompare(b.file.time))) {
    const { job: { job = "" } = {}, processes } = part.file;
    const ranks = ranksIn(processes, job, part.scene?.manifest.process.host);
    const time = Date.parse(part.file.time);
    let last = latest.get(job);
    if (!last || time - last.time > SAME_OCCASION_MS || ranks.some(({ rank }) => last?.occasion.has(rank))) {
      last = { occasion: new Map(), time };
      latest.set(job, last);
      occasions.push(last.occasion);
    }
    for (const rank of ranks) last.occasion.set(rank.rank, { rank, part });
  }
  return occasions;
}

function findingOn(occasion: Occasion, notes: string[]): Finding[] {
  const held = [...occasion.values()];
  const parts = [...new Set(held.map(({ part }) => part))];
  const [first] = parts;
  const size = first?.file.job?.size ?? 0;
  const heard = occasion.size < size ? parts.flatMap(({ file }) => file.others ?? []) : [];
  const own = held.map(({ rank }) => rank);
  const standstill = standstillOf(withOthers(own, heard), size);
  if (!first || !standstill) return [];
  const finding = ranksFinding(standstill, { size, read: occasion.size });
  const rank = finding.process?.rank;
  const { file, scene } = (rank !== undefined && occasion.get(rank)?.part) || first;
  if (rank !== undefined && !occasion.has(rank) && !standstill.absent[0]?.hasExited) {
    notes.push(
      `The stacks of rank ${rank} are in its own host's scene. \`faultscene explain\` on the folder of all scenes joins them.`,
    );
  }
  if (standstill.unknown.length > 0) {
    notes.push(
      `There are no stacks of ${describeRanks(standstill.unknown)}. Every host needs a \`faultscene run\` of its own, with the same shared \`--out\`.`,
    );
  }
  return [{ ...finding, time: file.time, scene: scene?.folder }];
}

export function stuckFindings(parts: Part[]): { findings: Finding[]; notes: string[] } {
  const problems = parts.flatMap(({ file }) =>
    file.processes.flatMap(({ problem, member }) => (member && problem) || []),
  );
  const notes = [...new Set(problems)].map((problem) => `A rank has no stacks: ${problem}.`);
  const ofRanks = intoOccasions(parts.filter(({ file }) => file.job)).flatMap((one) => findingOn(one, notes));
  const local = parts.flatMap(({ file, scene }) => {
    const wait = !file.job && localWaits(file.processes).find(({ seconds }) => seconds >= (file.hangSeconds ?? 0));
    return wait ? { ...localFinding(wait, file.processes), time: file.time, scene: scene?.folder } : [];
  });
  return { findings: [...ofRanks, ...local], notes };
}
