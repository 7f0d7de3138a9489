/**
 * Which pipe bounds each Ascend operator, and what to do about it. The thresholds and the operator replacements are
 * those of msprof-analyze's advisor; the rest of the advice follows Triton-Ascend's profiling and programming guides.
 */

import type { ActivityKind, OperatorTime, PipeBound } from "../model/profile.js";
import { sumOf } from "../util/lists.js";
import { type Calls, TimeTotals } from "./totals.js";

export interface AscendTask {
  type: string;
  core?: string;
  blocks?: number;
  /** By pipe: "aic_mac", "aiv_mte2"; with no prefix on chips whose cores do both kinds of work. */
  ratios: [string, number][];
}

const THRESHOLDS: Record<"matrix" | "attention" | "vector", Record<string, number>> = {
  matrix: { aic_mac: 0.8, aic_mte2: 0.95, mac: 0.8, mte2: 0.95 },
  attention: { aic_mte2: 0.8, aic_fixpipe: 0.75, aiv_vec: 0.75, mte2: 0.8, fixpipe: 0.75, vec: 0.75 },
  vector: { aiv_vec: 0.7, aiv_mte2: 0.7, aiv_mte3: 0.7, vec: 0.7, mte2: 0.7, mte3: 0.7 },
};
const VECTOR_PIPES_TOGETHER = 0.9;
const BUSY_SCALAR = 0.5;
/** No chip has more vector cores. */
const MAX_CORES = 72;

const BOUND_ADVICE: Record<string, string> = {
  mac: "The cube unit is full, so only less arithmetic or a narrower dtype makes it faster.",
  vec: "The vector unit is full: drop casts and needless steps, or compute in a narrower dtype.",
  mte2: "Loads from global memory are the limit: move fewer bytes by fusing it with its neighbours or reusing each tile more, and keep the last axis a multiple of 32 bytes (512 for the cube).",
  mte3: "Stores to global memory are the limit: fuse it with what reads its output, and keep the last axis a multiple of 32 bytes.",
  fixpipe: "Moving results out of the cube is the limit: keep the last axis a multiple of 512 bytes.",
};
const SCALAR_ADVICE =
  "The scalar unit is the busiest, which points at control code or at work that fell back from the vector unit. In Triton, an int32 or int64 comparison in `tl.where` does that: compare in float32.";
const TUNING_ADVICE =
  "No pipe reaches the share that the vendor counts as full, so it is worth tuning: try larger tiles, an aligned last axis, and as many blocks as there are cores.";
const REPLACEMENTS = new Map(
  Object.entries({
    NonZero: "Multiply by the mask, rather than index with it.",
    IndexPutV2: "Try multiplying and adding with a mask in place of the indexed assignment.",
    SelectV2: "Try `torch.lerp` in place of `torch.where`.",
    GatherElementsV2: "Try `torch.index_select` in place of `torch.gather`.",
    RepeatInterleave: "It is fast only along axis 0: transpose first.",
  }),
);

const unitOf = (pipe: string) => pipe.replace(/^ai[cv]_/, "");

function boundOf(type: string, pipes: Record<string, number>): PipeBound | undefined {
  const busiest = Object.entries(pipes).sort(([, a], [, b]) => b - a);
  const usesCube = (pipes.aic_mac ?? pipes.mac ?? 0) > 0;
  const limits = THRESHOLDS[!usesCube ? "vector" : /attention/i.test(type) ? "attention" : "matrix"];
  const limited = busiest.filter(([pipe]) => pipe in limits);
  const together = !usesCube && sumOf(limited, ([, ratio]) => ratio) >= VECTOR_PIPES_TOGETHER;
  const full = limited.find(([pipe, ratio]) => together || ratio >= (limits[pipe] ?? 1));
  const [pipe, ratio] = full ?? busiest[0] ?? [];
  return pipe && ratio ? { pipe, ratio, saturated: full !== undefined } : undefined;
}

function adviceFor(type: string, details: Details, bound: PipeBound | undefined): string[] {
  const isScalar = bound && unitOf(bound.pipe) === "scalar" && bound.ratio >= BUSY_SCALAR;
  return [
    bound && (bound.saturated ? BOUND_ADVICE[unitOf(bound.pipe)] : isScalar ? SCALAR_ADVICE : TUNING_ADVICE),
    details.cores.has("AI_CPU") &&
      "Some or all of its calls ran on the AI CPU, which is slow: a 32-bit dtype often has an AI Core kernel.",
    details.blocks > MAX_CORES &&
      `It launches up to ${details.blocks} blocks, and each one beyond the cores costs scheduling: launch one a core, and loop inside.`,
    REPLACEMENTS.get(type),
  ].filter((text) => typeof text === "string");
}

interface Details {
  cores: Set<string>;
  blocks: number;
  /** Time with ratios, and each pipe's part of it. */
  measuredUs: number;
  busyUs: Map<string, number>;
}

export class AscendOperators {
  readonly #totals = new TimeTotals();
  readonly #details = new Map<string, Details>();

  add({ type, core, blocks = 0, ratios }: AscendTask, kind: ActivityKind, calls: Calls): void {
    this.#totals.add(type, kind, calls);
    const details = this.#details.get(type) ?? { cores: new Set(), blocks: 0, measuredUs: 0, busyUs: new Map() };
    this.#details.set(type, details);
    if (core) details.cores.add(core);
    details.blocks = Math.max(details.blocks, blocks);
    // The side of the chip that an operator does not use has 0 in every column.
    const used = ratios.filter(([, ratio]) => ratio > 0);
    if (used.length > 0) details.measuredUs += calls.totalUs;
    for (const [pipe, ratio] of used) details.busyUs.set(pipe, (details.busyUs.get(pipe) ?? 0) + ratio * calls.totalUs);
  }

  result(): { operators: OperatorTime[]; notes: string[] } {
    const operators = this.#totals.result().map((time): OperatorTime => {
      const details = this.#details.get(time.name) as Details;
      const shares = [...details.busyUs].map(([pipe, us]) => [pipe, us / details.measuredUs] as const).sort();
      const pipes = details.measuredUs > 0 ? Object.fromEntries(shares) : undefined;
      const bound = pipes && boundOf(time.name, pipes);
      const core = [...details.cores].sort().join(", ") || undefined;
      return { ...time, core, pipes, bound, advice: adviceFor(time.name, details, bound) };
    });
    const note =
      "This profile has no pipe ratios, so it cannot say what bounds an operator. Collect them with `--aic-metrics=PipeUtilization`, or `aic_metrics=AiCMetrics.PipeUtilization` in torch_npu.";
    return { operators, notes: operators.length > 0 && !operators.some(({ pipes }) => pipes) ? [note] : [] };
  }
}
