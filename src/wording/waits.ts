/** A job's ranks and their waits, as rows of text. */
import type { Finding } from "../model/report.js";
import { describeNodes, type WaitGraph, type WaitNode } from "../model/waits.js";
import { groupBy } from "../util/lists.js";
import { joined } from "../util/words.js";
import { foldRanks } from "./phrases.js";

/** Who, in what state, and what they did. Those that wait for someone are left to `waitRows`. */
export function rankRows({ ranks = [], waits }: Finding): string[][] {
  const inWaits = waits?.waits.flatMap(({ from, to }) => (to.length > 0 ? from : []));
  const shown = new Set(inWaits?.map((at) => waits?.nodes[at]?.rank));
  const rest = ranks.filter(({ rank, state }) => state !== "waiting" || !shown.has(rank));
  return foldRanks(rest).map(({ who, state, text }) => [who, state, text]);
}

export interface FoldedWait {
  from: WaitNode[];
  to: WaitNode[];
  /** "wait", "waits" or "may wait". */
  verb: string;
  /** "in all_reduce of group 0". */
  where: string;
}

/** Waits in one call for the same nodes, as one. Nearest to the root first. */
export function foldWaits(graph: WaitGraph | undefined): FoldedWait[] {
  const nodesAt = (places: number[]) => [...new Set(places)].flatMap((at) => graph?.nodes[at] ?? []);
  const alike = groupBy(graph?.waits ?? [], ({ to, call, group, doubtful }) =>
    to.length > 0 ? JSON.stringify([to, call, group, doubtful]) : undefined,
  );
  return [...alike.values()].map((waits) => {
    const [[{ to, call, group, doubtful }], from] = [waits, nodesAt(waits.flatMap((wait) => wait.from))];
    const verb = doubtful ? "may wait" : from.length > 1 ? "wait" : "waits";
    return { from, to: nodesAt(to), verb, where: joined([`in ${call}`, group], " of group ") };
  });
}

/** Who, for whom, and in what call. */
export function waitRows(graph: WaitGraph | undefined): string[][] {
  return foldWaits(graph).map(({ from, to, verb, where }) => [
    describeNodes(from),
    `${verb} for ${describeNodes(to)}`,
    where,
  ]);
}
