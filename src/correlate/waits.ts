/** Follows waits to where they end. Every source of waits builds its graph here. */
import type { RankEvent } from "../model/job.js";
import type { Wait, WaitGraph, WaitNode } from "../model/waits.js";

/** A wait between the caller's own nodes. */
export type WaitAmong<Node> = Omit<Wait, "from" | "to"> & { from: Node[]; to: Node[] };

export interface Followed<Node, Each = WaitAmong<Node>> {
  /** Roots first, then by distance from a root or a cycle. */
  nodes: Node[];
  waits: Each[];
  roots: Node[];
  cycles: Node[][];
}

/** Takes time in proportion to the lists' lengths. `alone` are roots even if nobody is seen to wait for them. */
export function followWaits<Node, Each extends WaitAmong<Node>>(
  all: (Each & WaitAmong<Node>)[],
  alone: Node[] = [],
): Followed<Node, Each> {
  const next = new Map<Node, Node>();
  const awaitedIn = new Map<Node, Each[]>();
  for (const wait of all) {
    const [first] = wait.to;
    if (first !== undefined) for (const node of wait.from) if (!next.has(node)) next.set(node, first);
    for (const node of wait.to) awaitedIn.get(node)?.push(wait) ?? awaitedIn.set(node, [wait]);
  }
  const everyone = new Set([...alone, ...all.flatMap(({ from, to }) => [...to, ...from])]);
  const roots = [...everyone].filter((node) => !next.has(node));
  const reached = new Set<Node>();
  const waits = new Set<Each>(all.filter(({ to }) => to.length === 0));
  const addWaitersOf = (ends: Node[]) => {
    const queue = new Set(ends);
    for (const node of queue) {
      reached.add(node);
      for (const wait of awaitedIn.get(node) ?? []) {
        if (!waits.has(wait)) for (const waiter of wait.from) if (!reached.has(waiter)) queue.add(waiter);
        waits.add(wait);
      }
    }
  };
  addWaitersOf(roots);
  const cycles: Node[][] = [];
  for (const node of everyone) {
    if (reached.has(node)) continue;
    const cycle = cycleFrom(node, next);
    cycles.push(cycle);
    addWaitersOf(cycle);
  }
  return { nodes: [...reached], waits: [...waits], roots, cycles };
}

/** A node that leads to no root leads to a cycle, whichever wait is followed. */
function cycleFrom<Node>(start: Node, next: Map<Node, Node>): Node[] {
  const path = new Set<Node>();
  let node = start;
  for (; !path.has(node); node = next.get(node) ?? node) path.add(node);
  return [...path].slice([...path].indexOf(node));
}

/** The graph as a report holds it. */
export function waitGraph<Node>(
  { nodes, waits, roots, cycles }: Followed<Node>,
  describe: (node: Node) => WaitNode,
  counts: Pick<WaitGraph, "read" | "size">,
): WaitGraph {
  const places = new Map(nodes.map((node, at) => [node, at]));
  const placed = (some: Node[]) => some.flatMap((node) => places.get(node) ?? []);
  return {
    nodes: nodes.map(describe),
    waits: waits.map(({ from, to, call, group, doubtful }) => ({
      from: placed(from),
      to: placed(to),
      call,
      group,
      doubtful,
    })),
    roots: placed(roots),
    cycles: cycles.map(placed),
    ...counts,
  };
}

const RANK_STATES = { waiting: "waiting", absent: "absent", stalled: "absent", failed: "failed" } as const;

/** A finding's `ranks`: the roots first. Those of which nothing is known are left out. */
export function ranksIn({ nodes }: WaitGraph, timeOf: (node: WaitNode, at: number) => string | undefined): RankEvent[] {
  return nodes.flatMap((node, at) => {
    const { rank, host, state, text } = node;
    return state === "unknown" || rank === undefined
      ? []
      : { rank, host, state: RANK_STATES[state], time: timeOf(node, at), text };
  });
}
