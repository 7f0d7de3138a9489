/** Names the rank that never arrived, from the flight-recorder dumps of a job. */

import { decided, isProven, suspected } from "../../../model/cause.js";
import { factsOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import { userFrame } from "../../../model/frames.js";
import type { RankEvent } from "../../../model/job.js";
import type { Finding } from "../../../model/report.js";
import type { Explanation, Reader, ReaderInputs } from "../../../platform/reader.js";
import { InputError, noting } from "../../../util/errors.js";
import { sole } from "../../../util/lists.js";
import { baseName } from "../../../util/paths.js";
import { describeRanks } from "../../../util/ranks.js";
import { type CollectiveCall, isDump, type RankDump, readDump } from "./dump.js";
import { describeCall, findStuck, type StuckCollective } from "./stuck.js";

export const flightRecorderReader: Reader = { recognises: isDump, explain: async (inputs) => explainDumps(inputs) };

function explainDumps({ files, logFindings }: ReaderInputs): Explanation {
  const notes: string[] = [];
  const dumps = new Map<number, RankDump>();
  for (const file of files) {
    const dump = noting(notes, () => readDump(file));
    if (dump && !dumps.has(dump.rank)) dumps.set(dump.rank, dump);
  }
  if (dumps.size === 0) {
    if (notes[0]) throw new InputError(notes[0]);
    return { findings: [], notes };
  }
  const timedOut = logFindings.some(({ category }) => category === "hang" || category === "communication");
  const first = firstOf(findStuck([...dumps.values()], timedOut));
  if (!first) notes.push(`No collective is stuck in the flight-recorder dumps of ${describeRanks([...dumps.keys()])}.`);
  return { findings: first ? findingsOf(first, dumps) : [], notes };
}

/** A rank may be absent from one group because it waits in another. The first cause is one that waits nowhere. */
function firstOf(all: StuckCollective[]): StuckCollective | undefined {
  const waits = (rank: number) => all.some(({ calls }) => calls.has(rank));
  return (
    all.find(({ mismatched }) => mismatched) ??
    all.find(({ absent }) => absent.length > 0 && !absent.some(waits)) ??
    all.find(({ absent }) => absent.some((rank) => !waits(rank))) ??
    all.find(({ silent }) => silent.length > 0) ??
    all[0]
  );
}

function findingsOf(stuck: StuckCollective, dumps: Map<number, RankDump>): Finding[] {
  const { group, calls, absent, silent } = stuck;
  const [call] = calls.values();
  if (!call) return [];
  const place = userFrame(call.stack);
  const described = describeStuck(stuck, `${call.name} number ${call.sequence}`);
  const absentRank = sole(absent);
  const ranks: RankEvent[] = [
    ...absent.map((rank) => ({ rank, state: "absent" as const, ...lastSeen(dumps.get(rank), call) })),
    ...[...calls].map(([rank, own]) => ({
      rank,
      state: "waiting" as const,
      time: own.time,
      text: `in ${describeCall(own)}`,
    })),
  ];
  const finding = newFinding({
    category: "hang",
    vendor: "none",
    basis: "dump",
    signature: signatureOf(
      "flight-recorder",
      described.causes?.find(isProven)?.kind,
      call.name,
      place?.file && baseName(place.file),
      place?.line,
    ),
    time: call.time,
    process: absentRank === undefined ? {} : { rank: absentRank },
    ranks,
    facts: factsOf(
      { "process group": group, "waiting at": placeOf(call), "no dump from": describeRanks(silent) },
      "symbols",
    ),
    ...described,
  });
  return [finding];
}

function describeStuck(
  { calls, absent, silent, mismatched }: StuckCollective,
  what: string,
): Pick<Finding, "summary" | "causes" | "advice"> {
  if (mismatched) {
    return {
      summary: `ranks made different calls where the first made ${what}`,
      causes: [decided({ kind: "collective-mismatch" })],
      advice: ["Look for a branch or a shape that depends on the rank's own data."],
    };
  }
  if (absent.length > 0) {
    return {
      summary: `${describeRanks(absent)} never arrived at ${what}`,
      causes: [decided({ kind: "absent-rank", count: calls.size, ranks: absent })],
      advice: [
        `Find what ${describeRanks(absent)} did after its last collective: a crash, a slow step, the end of its data, or another branch.`,
      ],
    };
  }
  if (silent.length > 0) {
    return {
      summary: `${what} never finished, and ${describeRanks(silent)} left no dump`,
      causes: suspected({ kind: "rank-without-dump", ranks: silent }),
      advice: ["Gather the dumps and logs of every host, and explain them together."],
    };
  }
  return {
    summary: `every rank entered ${what}, and it never finished`,
    causes: suspected({ kind: "failed-link" }),
    advice: ["Look for Xid and network errors in each host's kernel log: `sudo dmesg | faultscene explain -`."],
  };
}

function lastSeen(dump: RankDump | undefined, missed: CollectiveCall): Pick<RankEvent, "time" | "text"> {
  const last = dump?.collectives.findLast(
    ({ group, sequence }) => group !== missed.group || sequence < missed.sequence,
  );
  if (!last) return { text: "called no collective before it" };
  const place = placeOf(last);
  return {
    time: last.time,
    text: `last called ${last.name} number ${last.sequence}${place ? ` at \`${place}\`` : ""}`,
  };
}

function placeOf({ stack }: CollectiveCall): string | undefined {
  const frame = userFrame(stack);
  return frame && `${frame.file}:${frame.line}`;
}
