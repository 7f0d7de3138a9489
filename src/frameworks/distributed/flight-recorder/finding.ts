/** Words a job's standstill: every root that is proven, and what may be true of the rest. */
import { ranksIn, waitGraph } from "../../../correlate/waits.js";
import { type Cause, decided, isProven, suspected } from "../../../model/cause.js";
import { factsOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import type { Finding } from "../../../model/report.js";
import type { WaitNode } from "../../../model/waits.js";
import { groupBy, sole } from "../../../util/lists.js";
import { baseName } from "../../../util/paths.js";
import { describeRanks } from "../../../util/ranks.js";
import { firstFew } from "../../../util/words.js";
import { type Call, describeCall, isOnHost, nameOf } from "./calls.js";
import type { Job } from "./job.js";
import { ascending, type Standstill, type StuckCall } from "./stuck.js";

/** One way in which the waits end. */
interface Root {
  summary: string;
  cause: Cause | undefined;
  advice: string;
  /** The call to show. */
  call: Call;
}

const MAX_ROOTS = 3;
const GATHER = "Gather the dumps and logs of every host, and explain them together.";
const KERNEL_LOGS = "`sudo dmesg | faultscene explain -`";

export function findingOf(job: Job, standstill: Standstill): Finding | undefined {
  const all = [mismatches, stoppedRanks, cycles, unheard, unexplained].flatMap((find) => find(job, standstill));
  const proven = all.filter(({ cause }) => isProven(cause));
  const [first = all[0]] = proven;
  if (!first) return undefined;
  const { name, group, place } = first.call;
  const { stopped } = standstill;
  const waits = waitGraph(standstill, (rank) => nodeOf(job, standstill, rank), {
    read: job.dumps.size,
    size: job.ranks.length,
  });
  const told = proven.length > 0 ? proven.slice(0, MAX_ROOTS) : [first];
  const suspects = all.filter((root) => !proven.includes(root)).slice(0, MAX_ROOTS);
  const [firstStopped] = [...stopped.keys()].sort(ascending);
  return newFinding({
    category: "hang",
    vendor: "none",
    basis: "dump",
    summary: told.map(({ summary }) => summary).join("; "),
    signature: signatureOf(
      "flight-recorder",
      proven[0]?.cause?.kind,
      name.replace(/ .*/, ""),
      place?.file && baseName(place.file),
      place?.line,
    ),
    time: timeOf(first.call),
    process: firstStopped === undefined ? {} : { rank: firstStopped },
    ranks: ranksIn(waits, ({ rank = -1 }) => timeOf(shownCall(job, rank))),
    waits,
    facts: [
      ...factsOf({ "process group": job.describeGroup(group), "waiting at": placeOf(first.call) }, "symbols"),
      ...factsOf({
        "dumps read": `${job.dumps.size} of ${job.ranks.length}`,
        "no dump from": describeRanks(job.ranks.filter((rank) => !job.dumps.has(rank))),
      }),
    ],
    causes: [...proven.slice(0, 1), ...suspects].flatMap(({ cause }) => cause ?? []),
    advice: [...new Set([...told, ...suspects].map(({ advice }) => advice))],
  });
}

function mismatches(_: Job, { waits }: Standstill): Root[] {
  return waits
    .filter(({ isMismatch }) => isMismatch)
    .slice(0, 1)
    .map(({ made, call }) => ({
      summary: `ranks made different calls where the first made ${call}`,
      cause: decided({ kind: "collective-mismatch" }),
      advice: "Look for a branch or a shape that depends on the rank's own data.",
      call: made,
    }));
}

function stoppedRanks(_: Job, { stopped, waits }: Standstill): Root[] {
  const byRank = [...stopped].sort(([a], [b]) => a - b);
  return [...groupBy(byRank, ([, { never }]) => never).values()].map((alike) => {
    const [[, { never, call }], ranks] = [alike[0], alike.map(([rank]) => rank)];
    const [who, their] = [describeRanks(ranks), ranks.length > 1 ? "their" : "its"];
    const what = sole([...new Set(alike.map(([, one]) => nameOf(one.call)))]);
    if (never === "arrived at") {
      const waiting = waits.filter(({ to }) => to.some((rank) => stopped.get(rank)?.never === never));
      const count = new Set(waiting.flatMap(({ from }) => from)).size;
      return {
        summary: `${who} never arrived at ${what ?? "the calls that others wait in"}`,
        cause: decided({ kind: "absent-rank", count, ranks }),
        advice: `Find what ${who} did after ${their} last collective: a crash, a slow step, the end of ${their} data, or another branch.`,
        call,
      };
    }
    return {
      summary: `${who} never ${never} ${what ? `${what}, which` : "calls that"} ${their} peers ${never}`,
      cause: decided({ kind: "stalled-rank", ranks }),
      advice: `Look on ${who} for a device error or a kernel that never ends: in ${their} output, and with ${KERNEL_LOGS}.`,
      call,
    };
  });
}

function cycles(_: Job, { cycles, waits }: Standstill): Root[] {
  const [ranks] = cycles;
  if (!ranks) return [];
  const oldest = new Map(waits.flatMap((wait) => wait.from.map((rank) => [rank, wait])));
  const steps = ranks.flatMap((rank, at) => {
    const wait = oldest.get(rank);
    const next = wait?.partners.find((partner) => partner.rank === ranks[(at + 1) % ranks.length]);
    return wait ? { wait, isCertain: !wait.doubtful && next !== undefined && !next.isUncounted } : [];
  });
  const isCertain = steps.every((step) => step.isCertain);
  const who = describeRanks([...new Set(cycles.flat())]);
  return steps.slice(0, 1).map(({ wait }) => ({
    summary: `${who} ${isCertain ? "wait" : "seem to wait"} for each other, in ${firstFew([...new Set(steps.map((step) => step.wait.call))], 3)}`,
    cause: decided({ kind: "wait-cycle", ranks }, !isCertain && "circumstantial"),
    advice:
      "Check that these ranks make their calls in the same order. If they do, look at their stacks: one may have stopped with a call outstanding.",
    call: wait.made,
  }));
}

/** Roots whose dumps are missing, or do not tell whether they made the call. */
function unheard(job: Job, { roots, stopped, waits }: Standstill): Root[] {
  const open = roots.filter((rank) => !stopped.has(rank) && job.unfinished(rank).length === 0).sort(ascending);
  return [true, false].flatMap((hasDump) => {
    const ranks = open.filter((rank) => job.dumps.has(rank) === hasDump);
    const among = new Set(ranks);
    const wait = waits.find(({ to }) => to.some((rank) => among.has(rank)));
    if (!wait) return [];
    const who = describeRanks(ranks);
    return {
      summary: `${wait.call} never finished, and ${who} ${hasDump ? "had nothing left to wait for" : "left no dump"}`,
      cause: suspected({ kind: hasDump ? "idle-rank" : "rank-without-dump", ranks })[0],
      advice: hasDump ? `Find what ${who} did after the last collective.` : GATHER,
      call: wait.made,
    };
  });
}

/** Calls that lack nobody, and still never ended. */
function unexplained(_: Job, { waits }: Standstill): Root[] {
  const all = waits.filter(({ to, isMismatch }) => to.length === 0 && !isMismatch);
  const [first] = all;
  if (!first) return [];
  const ranks = [...new Set(all.flatMap(({ from }) => from))].sort(ascending);
  if (isOnHost(first.made)) {
    // Gloo does not list who is in a group, so nobody may seem to be missing.
    const summary = `${describeRanks(first.from)} never finished ${first.call}`;
    return [{ summary, cause: undefined, advice: GATHER, call: first.made }];
  }
  const allStarted = ({ made, partners }: StuckCall) => made.started && partners.every(({ call }) => call?.started);
  const isLeft = first.partners.some(({ standing }) => standing === "finished");
  const isRunning = all.every(allStarted);
  return [
    {
      summary: isLeft
        ? `${describeRanks(first.from)} never finished ${first.call}, which the other ranks ended`
        : `every rank ${isRunning ? "started" : "called"} ${first.call}, and it never finished`,
      cause: suspected(isRunning ? { kind: "failed-link" } : { kind: "unfinished-call", ranks })[0],
      advice: isRunning
        ? `Look for Xid and network errors in each host's kernel log: ${KERNEL_LOGS}.`
        : "Run with TORCH_NCCL_ENABLE_TIMING=1: the dumps then show whose device never started the call.",
      call: first.made,
    },
  ];
}

function nodeOf(job: Job, { stopped }: Standstill, rank: number): WaitNode {
  const [stop, [call]] = [stopped.get(rank), job.unfinished(rank)];
  if (stop && call)
    return { rank, state: "stalled", text: `its device never ${stop.never} ${nameOf(stop.call)}${atPlace(stop.call)}` };
  if (call) return { rank, state: "waiting", text: `in ${describeCall(call)}` };
  if (!job.dumps.has(rank)) return { rank, state: "unknown", text: "left no dump" };
  return { rank, state: stop ? "absent" : "unknown", text: lastSeen(job, rank) };
}

function lastSeen(job: Job, rank: number): string {
  const last = shownCall(job, rank);
  if (last) return `last called ${nameOf(last)}${atPlace(last)}`;
  return job.dumps.get(rank)?.isWhole ? "called no collective before it" : "finished every call that it made";
}

function shownCall(job: Job, rank: number): Call | undefined {
  return job.unfinished(rank)[0] ?? job.dumps.get(rank)?.calls.at(-1);
}

function timeOf(call: Call | undefined): string | undefined {
  const created = new Date(call?.created || Number.NaN);
  return Number.isNaN(created.getTime()) ? undefined : created.toISOString();
}

const placeOf = ({ place }: Call): string | undefined => place && `${place.file}:${place.line}`;
const atPlace = (call: Call): string => (call.place ? ` at \`${placeOf(call)}\`` : "");
