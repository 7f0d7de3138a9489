/** Turns the probe's ring buffer into launches, with each graph expanded into its kernels. */

import type { Dim3, Frame } from "../model/common.js";
import { withoutRewrittenFrames } from "./compiled-frames.js";
import { dumpBeganIn, type KernelRecord, type LoadedModule, type ProbeRecord, type RingEntry } from "./probe-file.js";

/** Stands for kernels that ran but that the probe could not see, so that no other is taken for the only one. */
export const UNKNOWN_KERNEL = "(unknown kernel)";

export interface Caller {
  /** Python frames, innermost first. For a kernel in a graph, those of its capture. */
  stack: Frame[];
  /** The address of the innermost PyTorch module that was being called. */
  torchModule?: string;
}

export interface Launch extends Caller {
  /** Its place in the record, and in its graph: "12.0". */
  id?: string;
  /** Mangled. */
  symbol: string;
  grid: Dim3;
  blockDim: Dim3;
  cluster?: Dim3;
  cooperative: boolean;
  dynamicSharedBytes: number;
  stream: bigint;
  /** The argument bytes, laid out as the kernel sees them. Absent when they are not known for sure. */
  parameters?: Buffer;
  layout?: { offset: number; bytes: number }[];
  /** The autograd node that was running, by its mangled type, and the first launch after that node was made. */
  backward?: { node: string; forward?: Caller };
  inGraph: boolean;
  /** A later wait succeeded, or its stream reached a later mark. */
  finished: boolean;
  /** It never started, or another launch is known to be the one that faulted. */
  ruledOut?: boolean;
  /** Nothing that was enqueued after it on its stream is known to have finished. */
  lastFinished?: boolean;
  /** When it was enqueued, in nanoseconds since the epoch. */
  time: bigint;
  /** When its graph captured it. */
  captured?: bigint;
  /** The process's own number for the GPU. */
  device?: number;
  /** The function that the program passed to the driver. */
  handle?: string;
  module?: LoadedModule;
}

export const UNSEEN: KernelRecord = { grid: [0, 0, 0], block: [0, 0, 0], shared: 0, stack: [] };

/** Past a frame whose code is gone the stack would skip a call, and show its caller's line as the launch. */
function callerOf(indices: number[], { frames }: ProbeRecord): Caller {
  const all = indices.map((at) => ({ ...frames[at] }));
  const stack = all.map(({ self: _, ...frame }) => frame);
  const lost = stack.findIndex((frame) => frame.file === undefined);
  return {
    stack: withoutRewrittenFrames(lost < 0 ? stack : stack.slice(0, lost)),
    torchModule: all.find(({ self }) => self)?.self,
  };
}

export function launchOf(state: ProbeRecord, entry: RingEntry, record: KernelRecord): Launch {
  const kernel = record.kernel === undefined ? undefined : state.kernels[record.kernel];
  const inGraph = entry.graph !== undefined;
  const { node, forward } = entry.autograd ?? {};
  return {
    symbol: kernel?.symbol ?? UNKNOWN_KERNEL,
    grid: record.grid,
    blockDim: record.block,
    cluster: record.cluster,
    cooperative: record.cooperative ?? false,
    dynamicSharedBytes: record.shared,
    stream: BigInt(entry.stream),
    parameters: record.parameters === undefined ? undefined : Buffer.from(record.parameters, "hex"),
    layout: kernel?.layout,
    ...callerOf(record.stack, state),
    backward: node === undefined ? undefined : { node, forward: forward && callerOf(forward, state) },
    inGraph,
    finished: entry.finished,
    time: BigInt(entry.time),
    captured: inGraph && record.time ? BigInt(record.time) : undefined,
    device: entry.device < 0 ? undefined : entry.device,
    handle: kernel?.handle,
    module: kernel?.module,
  };
}

export function kernelsOf(state: ProbeRecord, entry: RingEntry): KernelRecord[] {
  if (entry.graph === undefined) return [entry];
  const graph = state.graphs[entry.graph];
  return [...(graph?.kernels ?? []), ...(graph?.complete ? [] : [UNSEEN])];
}

/** A graph may be replayed a thousand times between waits: its first unfinished launch and its last stand for all. */
function withoutRepeatedGraphs(entries: RingEntry[], lastFinished: Set<RingEntry>): RingEntry[] {
  const kept = new Map<number, { first?: RingEntry; last: RingEntry }>();
  for (const entry of entries) {
    if (entry.graph === undefined) continue;
    kept.set(entry.graph, { first: kept.get(entry.graph)?.first ?? (entry.finished ? undefined : entry), last: entry });
  }
  return entries.filter(
    (entry) =>
      entry.graph === undefined ||
      lastFinished.has(entry) ||
      Object.values(kept.get(entry.graph) ?? {}).includes(entry),
  );
}

const streamOf = ({ context, stream }: RingEntry): string => `${context} ${stream}`;

function unreachedIn(entries: RingEntry[]): Set<RingEntry> {
  const stopped = new Set<string>();
  const unreached = entries.filter((entry) =>
    (entry.unreached ? stopped.add(streamOf(entry)) : stopped).has(streamOf(entry)),
  );
  // Marks that leave no launch to have faulted are not believed.
  return new Set(unreached.length < entries.filter(({ finished }) => !finished).length ? unreached : []);
}

export function launchesOf(state: ProbeRecord): Launch[] {
  // Only with cores armed can a wait succeed for a kernel that faulted.
  const finished = dumpBeganIn(state) ? state.launches.filter((entry) => entry.finished) : [];
  const lastFinished = new Set(new Map(finished.map((entry) => [streamOf(entry), entry])).values());
  const unreached = unreachedIn(state.launches);
  const places = new Map(state.launches.map((entry, at) => [entry, at]));
  return withoutRepeatedGraphs(state.launches, lastFinished).flatMap((entry) =>
    kernelsOf(state, entry).map((record, node) => ({
      ...launchOf(state, entry, record),
      id: `${places.get(entry)}.${node}`,
      lastFinished: lastFinished.has(entry),
      ruledOut: unreached.has(entry),
    })),
  );
}
