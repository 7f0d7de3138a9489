/** The finding of a job that stood still. It leads with the one that the others wait for. */
import { followWaits, type WaitAmong, waitGraph } from "../../../correlate/waits.js";
import { decided, hint, suspected } from "../../../model/cause.js";
import type { Frame, Process, Table } from "../../../model/common.js";
import { factsOf, tableOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import { isLibraryFrame } from "../../../model/frames.js";
import type { Finding } from "../../../model/report.js";
import type { WaitGraph, WaitNode } from "../../../model/waits.js";
import { buckets, groupBy, sole } from "../../../util/lists.js";
import { baseName } from "../../../util/paths.js";
import { describeRanks } from "../../../util/ranks.js";
import { plural } from "../../../util/units.js";
import { firstFew, joined } from "../../../util/words.js";
import type { ProcessStacks, Thread } from "../stacks/file.js";
import { fileAndLine, stackTable } from "../stacks/tables.js";
import { familyOf, type LocalWait, type Place } from "./local.js";
import { likeness, placeOf, type Rank, type Standstill } from "./ranks.js";
import * as is from "./threads.js";

const MAX_STACK_TABLES = 8;
const MAX_CHILDREN = 3;
const COMMON = { category: "hang", vendor: "none", basis: "dump" } as const;

const numbers = (ranks: Rank[]): number[] => ranks.map(({ rank }) => rank);
const named = (ranks: Rank[]): string => describeRanks(numbers(ranks));
const forSeconds = (seconds: number): string => (seconds >= 1 ? ` for ${Math.floor(seconds)} s` : "");

const withPlace = (text: string | undefined, frame: Frame | undefined): string =>
  joined([text, frame && `at \`${fileAndLine(frame)}\``], " ");

function activityOf(thread: Thread): string {
  if (is.waitsForLock(thread)) return "waiting for a lock";
  if (thread.awaits === "time") return "sleeping";
  if (thread.isRunning) return "running";
  const called = thread.python[thread.python.findIndex((frame) => !isLibraryFrame(frame)) - 1]?.function;
  return joined([thread.asleep > 0 ? "blocked" : "waiting", called && `\`${called}\``], " in ");
}

function stateOf({ call, hasExited, place, loader }: Rank): string {
  if (call) return `in ${call}`;
  if (hasExited) return "has exited";
  if (loader) return `its dataloader's worker is ${activityOf(loader.stuck.thread)}`;
  return place ? activityOf(place.thread) : "in no collective";
}

function processOf({ process, thread }: Place): Process {
  return { pid: process.pid, stack: is.ownFrames(thread) };
}

/** Where else the program's own code is: the holder of a lock, say, or the thread that a join waits for. */
function otherThreads(family: ProcessStacks[], shown: (Thread | undefined)[]): Table[] {
  const others = family.flatMap((process) =>
    process.threads.flatMap((thread) => {
      const frame = !shown.includes(thread) && placeOf(thread);
      return frame && !isLibraryFrame(frame) ? { pid: process.pid, what: activityOf(thread), frame } : [];
    }),
  );
  const rows = [...groupBy(others, ({ what, frame }) => `${what} ${fileAndLine(frame)}`).values()].map((alike) => {
    const [{ pid, what, frame }] = alike;
    const who = alike.length > 1 ? plural(alike.length, "thread") : `in pid ${pid}`;
    return [who, what, fileAndLine(frame), frame.function ?? ""];
  });
  return tableOf("Other threads in the program's own code", ["", "", "", ""], rows, "symbols", true);
}

const childrenOf = ({ process, thread }: Place, all: ProcessStacks[]): ProcessStacks[] =>
  is.waitsForChild(thread) ? all.filter(({ parent }) => parent === process.pid) : [];

function childFacts(place: Place | undefined, all: ProcessStacks[]) {
  const children = (place ? childrenOf(place, all) : []).map(({ name, pid, hasFullPipe }) =>
    joined([`\`${name}\``, `pid ${pid}`, hasFullPipe && "blocked writing to a full pipe"]),
  );
  return factsOf({ "it has started": firstFew(children, MAX_CHILDREN) }, "symbols");
}

function adviceFor(place: Place, isWorker: boolean, all: ProcessStacks[]): string[] {
  const { thread } = place;
  if (childrenOf(place, all).some(({ hasFullPipe }) => hasFullPipe))
    return ["If that pipe is this process's to read, neither can go on: call `communicate()` in place of `wait()`."];
  if (!is.waitsForLock(thread)) return [];
  const cure = isWorker ? 'pass `multiprocessing_context="spawn"`' : "use the `spawn` start method";
  return [
    is.wasForked(thread)
      ? `This process was forked. A lock that was held at that moment stays held in it for ever: if so, make the lock after the fork, or ${cure}.`
      : "Find what holds that lock: another thread, or an earlier call on this one that has not released it.",
  ];
}

function signatureAt(kind: string, { file, line }: { file?: string; line?: number } = {}): string {
  return signatureOf("stuck", kind, file && baseName(file), line);
}

function waiterFacts({ waiter }: Pick<LocalWait, "waiter">) {
  return factsOf({ "waited for at": waiter && `\`${fileAndLine(placeOf(waiter.thread))}\`` }, "symbols");
}

export function localFinding(wait: LocalWait, all: ProcessStacks[]): Finding {
  const { kind, stuck, waiter, seconds, fruitless } = wait;
  const [time, activity] = [forSeconds(fruitless ?? seconds), activityOf(stuck.thread)];
  const summaries = {
    loader: `the dataloader has given no batch${time}: its worker is ${activity}`,
    task: `Ray has given no result${time}: the worker \`${stuck.process.name}\` is ${activity}`,
    lock: `a thread has waited for a lock${time}, and nothing else has progressed`,
  };
  const parent = all.find(({ pid }) => pid === stuck.process.parent && kind === "lock");
  const family = kind === "task" ? all : familyOf(waiter?.process ?? parent ?? stuck.process, all);
  return newFinding({
    ...COMMON,
    summary: summaries[kind],
    signature: signatureAt(kind, placeOf(stuck.thread)),
    process: { ...processOf(stuck), ...rankOf(waiter?.process.member ?? stuck.process.member) },
    facts: [...waiterFacts(wait), ...childFacts(stuck, all)],
    tables: [
      ...otherThreads(family, [stuck.thread, waiter?.thread]),
      ...stackTable("The stuck thread", stuck.thread, is.ownFrames(stuck.thread)),
      ...(waiter ? stackTable("The thread that waits for it", waiter.thread) : []),
    ],
    advice: [
      ...adviceFor(stuck, kind === "loader", all),
      ...(fruitless
        ? [
            "The worker is not still. Look for a loop that retries or skips a sample for ever; if it is only slow, raise --hang.",
          ]
        : []),
    ],
  });
}

const rankOf = (member: ProcessStacks["member"]) => (member && member.size > 1 ? { rank: member.rank } : {});

/** Where all are in collectives: the fewest that are alike, or else those that have run ahead to a barrier. */
function oddOnes(kinds: Rank[][]): Rank[] {
  const fewest = kinds.filter(({ length }) => length === kinds.at(-1)?.length);
  const atEnd = fewest.filter(([one]) => /barrier|destroy/.test(one?.call ?? ""));
  return (kinds.length > 1 && (sole(fewest) ?? sole(atEnd))) || [];
}

function conclusionOf(
  { waiting, absent, unknown, waited }: Standstill,
  kinds: Rank[][],
  odd: Rank[],
): Pick<Finding, "summary" | "causes" | "advice"> {
  const calls = new Set(waiting.map(({ call }) => call));
  const call = sole([...calls]) ?? "collectives";
  const have = `${named(waiting)} ${waiting.length > 1 ? "have" : "has"} waited${forSeconds(waited)} in ${call}`;
  const [lead] = absent;
  if (lead) {
    const alike = absent.filter((rank) => likeness(rank) === likeness(lead));
    const state =
      lead.hasExited || lead.loader
        ? `: ${stateOf(lead).replace(/^has/, "it has")}`
        : ` ${alike.length > 1 ? "are" : "is"} ${stateOf(lead)}`;
    const members = waiting.flatMap(({ place }) => place?.process.member ?? []);
    const isOfAll =
      members.length > 0 &&
      members.every(({ groups }) => groups === 1) &&
      /^(?:all_|barrier|the collective|reduce_scatter)/.test(call);
    return {
      summary: state.startsWith(":") ? `${have} for ${named(alike)}${state}` : `${named(alike)}${state}, while ${have}`,
      causes: isOfAll
        ? [decided({ kind: "absent-rank", count: waiting.length, ranks: numbers(absent).sort((a, b) => a - b) })]
        : [],
      advice: [
        ...(lead.place ? adviceFor(lead.place, lead.loader !== undefined, lead.family ?? []) : []),
        lead.hasExited
          ? `Find why ${named(alike)} ended before the others: the end of its data, or an error in its log.`
          : `Find what keeps ${named(alike)} at that line. If that work is only slow, raise the process group's \`timeout\`.`,
      ],
    };
  }
  if (unknown.length > 0) {
    return {
      summary: `${have}, and there are no stacks of ${describeRanks(unknown)}`,
      causes: suspected({ kind: "rank-without-dump", ranks: unknown }),
      advice: [],
    };
  }
  const recorder =
    "PyTorch's flight recorder would show each rank's calls and shapes: set `TORCH_FR_BUFFER_SIZE=2000`.";
  if (kinds.length === 1) return { summary: `${have}, all at one line`, advice: [recorder] };
  const rest = waiting.filter((rank) => !odd.includes(rank));
  const there = sole([...new Set(rest.map((rank) => rank.call))]) ?? "other collectives";
  return {
    summary: odd[0]
      ? `${named(odd)} ${odd.length > 1 ? "wait" : "waits"} in ${odd[0].call}, and ${named(rest)} at another line, in ${there}`
      : `${have}, at ${kinds.length} different lines`,
    causes: hint("The ranks may be in different collectives, each of which waits for the other's ranks."),
    advice: ["Look for a branch, or a number of batches, that depends on the rank's own data.", recorder],
  };
}

function graphOf(
  { absent, unknown }: Standstill,
  kinds: Rank[][],
  counts: Pick<WaitGraph, "read" | "size">,
): WaitGraph {
  const roots: WaitNode[] = [
    ...absent.map((one) => ({
      rank: one.rank,
      host: one.host,
      state: "absent" as const,
      text: withPlace(stateOf(one), one.frame),
    })),
    ...(absent.length > 0 ? [] : unknown.map((rank) => ({ rank, state: "unknown" as const }))),
  ];
  // A stack does not name its process group, so a rank may wait for these only through another.
  const doubtful = kinds.length > 1 || roots.length > 1 || undefined;
  const waits = kinds.map((alike): WaitAmong<WaitNode> => {
    const from = alike.map(({ rank, host }) => ({ rank, host, state: "waiting" as const }));
    return { from, to: roots, call: withPlace(alike[0]?.call, alike[0]?.frame), doubtful };
  });
  return waitGraph(followWaits(waits), (node) => node, counts);
}

export function ranksFinding(standstill: Standstill, counts: Pick<WaitGraph, "read" | "size">): Finding {
  const { waiting, absent, unknown } = standstill;
  const kinds = buckets(waiting, likeness).map(([, alike]) => alike);
  const odd = absent.length > 0 ? absent : unknown.length > 0 ? [] : oddOnes(kinds);
  const isOdd = new Set(odd);
  const [lead] = odd;
  const ordered = [...odd, ...waiting.filter((rank) => !isOdd.has(rank))];
  const shown = lead ?? waiting[0];
  const stack = shown?.place ? is.ownFrames(shown.place.thread) : shown?.frame && [shown.frame];
  const stackTables = [...groupBy(ordered, likeness).values()].slice(0, MAX_STACK_TABLES).flatMap((alike) => {
    const { place, rank } = alike.find((one) => one.place) ?? alike[0];
    return place ? stackTable(`The stack of rank ${rank}`, place.thread, is.ownFrames(place.thread)) : [];
  });
  const launches = (lead?.family?.[0] ?? shown?.place?.process)?.launches;
  return newFinding({
    ...COMMON,
    ...conclusionOf(standstill, kinds, odd),
    signature: signatureAt(shown?.call ?? "absent", shown?.frame),
    process: { rank: lead?.rank, host: lead?.host, pid: lead?.place?.process.pid, stack },
    launches: launches?.map((kernel) => ({ kernel })),
    ranks: ordered.map((one) => ({
      ...{ rank: one.rank, host: one.host, state: isOdd.has(one) ? "absent" : "waiting" },
      text: withPlace(stateOf(one), one.frame),
    })),
    waits: graphOf(standstill, kinds, counts),
    facts: [...(lead?.loader ? waiterFacts(lead.loader) : []), ...childFacts(lead?.place, lead?.family ?? [])],
    tables: [...otherThreads(lead?.family ?? [], [lead?.place?.thread, lead?.loader?.waiter?.thread]), ...stackTables],
  });
}
