/** Follows waits to where they end. Every source of waits builds its graph here. */
import type { Wait, WaitGraph, WaitNode } from "../model/waits.js";

/** A wait between the caller's own nodes. */
export type WaitAmong<Node> = Omit<Wait, "from" | "to"> & { from: Node[]; to: Node[] };

export interface Followed<Node> {
  /** Roots first, then by distance from a root or a cycle. */
  nodes: Node[];
  waits: WaitAmong<Node>[];
  roots: Node[];
  cycles: Node[][];
}

/** Takes time in proportion to the lists' lengths. `alone` are roots even if nobody is seen to wait for them. */
export function followWaits<Node>(all: WaitAmong<Node>[], alone: Node[] = []): Followed<Node> {
  const next = new Map<Node, Node>();
  const awaitedIn = new Map<Node, WaitAmong<Node>[]>();
  for (const wait of all) {
    const [first] = wait.to;
    if (first !== undefined) for (const node of wait.from) if (!next.has(node)) next.set(node, first);
    for (const node of wait.to) awaitedIn.get(node)?.push(wait) ?? awaitedIn.set(node, [wait]);
  }
  const everyone = new Set([...alone, ...all.flatMap(({ from, to }) => [...to, ...from])]);
  const roots = [...everyone].filter((node) => !next.has(node));
  const reached = new Set<Node>();
  const waits = new Set(all.filter(({ to }) => to.length === 0));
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
    waits: waits.map((wait) => ({ ...wait, from: placed(wait.from), to: placed(wait.to) })),
    roots: placed(roots),
    cycles: cycles.map(placed),
    ...counts,
  };
}
