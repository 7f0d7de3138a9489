/** A launch in the terms of the Python program that made it. */
import { memoize } from "es-toolkit/function";
import type { Frame } from "../model/common.js";
import { userFrame } from "../model/frames.js";
import type { Scene } from "../scene/open.js";
import { baseName } from "../util/paths.js";
import { arraysOf } from "./array-owners.js";
import { type GivenTensor, givenAs, givenRegion } from "./given-tensors.js";
import type { KernelCall } from "./inductor/calls.js";
import { originalFrame } from "./inductor/copied-kernels.js";
import { CompiledGraph } from "./inductor/graph.js";
import { compiledTensors } from "./inductor/tensors.js";
import type { Caller, Launch } from "./launches.js";
import type { MemoryMap, Region } from "./memory-map.js";
import { numbaArrays, numbaParameters } from "./numba.js";
import { pointersOf } from "./pointers.js";
import type { ProbeRecord } from "./probe-file.js";
import type { InductorGraph, PythonInventory } from "./python-file.js";
import { statementAt } from "./source-names.js";
import { declaredParameters } from "./triton-signature.js";

/** These take memory from the driver in rounded amounts, and share it out. */
const POOLING = ["torch", "cupy", "jax"];
/** The inventory lists no more of an optimizer's steps than this. */
const LAST_STEPS = 1024;

export interface CompiledCall extends KernelCall {
  graph: CompiledGraph;
}

export interface Steps {
  optimizer: string;
  count: number;
  /** Those of this process. A run that was resumed has made more. */
  isOfProcess: boolean;
}

export class PythonProgram {
  readonly #graphOf = memoize((graph: InductorGraph) => new CompiledGraph(graph, this.python.tracedGraphs ?? []));
  readonly #tensorsOf = memoize((launch: Launch) => this.#listTensors(launch));
  /** The line of Inductor's module that made the launch. */
  readonly compiledCall = memoize((launch: Launch) => this.#findCall(launch));

  constructor(
    private readonly python: PythonInventory,
    private readonly state: ProbeRecord,
    private readonly memory: MemoryMap,
    private readonly scene: Scene,
    /** The addresses that the launches, copies and fills after a launch were given. */
    private readonly touchedAfter: (launch: Launch) => bigint[],
  ) {}

  /** Narrows a live region to the tensor that the launch is known to have been given there. */
  regionAt(address: bigint, launch: Launch, known: Region): Region {
    const isPool = known.bounds === "allocation" && POOLING.some((name) => this.python.versions?.[name]);
    return (
      givenRegion(this.#tensorsOf(launch), address, known) ??
      (isPool ? { ...known, buffer: { ...known.buffer, pooled: true } } : known)
    );
  }

  /** The compiled kernel whose source is that file. A Triton assert prints its file, and no kernel's name. */
  kernelIn(file: string, launches: Launch[]): string | undefined {
    const kernels = launches.flatMap((launch) => this.compiledCall(launch)?.kernel ?? []);
    return kernels.find((kernel) => kernel.file && baseName(kernel.file) === baseName(file))?.name;
  }

  /** A frame of a Triton kernel that the program wrote and Inductor copied, at its place in the program. */
  originalFrame(frame: Frame, launch: Launch): Frame {
    const kernel = this.compiledCall(launch)?.kernel;
    return (kernel && originalFrame(frame, kernel, this.python.tritonSources ?? [])) ?? frame;
  }

  numbaParameters(launch: Launch): ReturnType<typeof numbaParameters> {
    return numbaParameters(launch, this.python);
  }

  modulePath({ torchModule = "" }: Caller): string | undefined {
    return this.python.modules?.[torchModule];
  }

  /** How many steps of the optimizer had ended when the launch was made. */
  stepsBefore({ time }: Launch): Steps | undefined {
    const { name, ends = [], counted, seen, seenSince } = this.python.optimizer ?? {};
    const { allocations, graphs, frames } = this.state;
    const later = ends.filter((end) => BigInt(end) > time).length;
    const isFromStart = seenSince && allocations.every(({ allocated }) => BigInt(allocated) >= BigInt(seenSince));
    // A graph repeats the steps that it captured, unseen.
    const isReplayed = Object.values(graphs).some(({ kernels }) =>
      kernels.some(({ stack }) => stack.some((at) => frames[at]?.file?.includes("/torch/optim/"))),
    );
    const total = counted ?? (isFromStart ? seen : undefined);
    if (!name || total === undefined || total < later || later >= LAST_STEPS || isReplayed) return undefined;
    return { optimizer: name, count: total - later, isOfProcess: counted === undefined };
  }

  #findCall({ stack, symbol }: Launch): CompiledCall | undefined {
    for (const { file = "", line = 0 } of this.python.inductorGraphs?.length ? stack : []) {
      const saved = this.python.inductorGraphs?.find(({ key }) => baseName(file) === `${key}.py`);
      if (!saved) continue;
      const graph = this.#graphOf(saved);
      const call = graph.module.callAt(line);
      // Tuning a kernel launches others too, which clear the cache and copy its arguments.
      return call && (!call.kernel?.name.startsWith("triton_") || call.kernel.name === symbol)
        ? { ...call, graph }
        : undefined;
    }
    return undefined;
  }

  #listTensors(launch: Launch): GivenTensor[] {
    const { python, memory } = this;
    const call = this.compiledCall(launch);
    const declared = (call && declaredParameters(launch, python)) ?? [];
    const time = launch.captured ?? launch.time;
    const gradients = (python.gradients ?? []).filter(
      ({ address, from, until }) =>
        BigInt(from) <= time && time <= BigInt(until ?? time) && pointersOf(launch).includes(BigInt(address)),
    );
    const arrays = python.arrays
      ? arraysOf(launch, python.arrays, statementAt(this.scene, userFrame(launch.stack)), this.touchedAfter(launch))
      : [];
    const nameAt = (start: bigint) => arrays.find((array) => array.start === start)?.name;
    return [
      ...(call ? compiledTensors(call.graph, call, launch, declared, (at) => memory.regionAt(at, launch)) : []),
      ...gradients.map(givenAs),
      ...numbaArrays(launch, python).map((array) => ({ ...array, name: nameAt(array.start) })),
      ...arrays,
    ];
  }
}
