/** The ways to emulate a warp, from the quickest to the most faithful. */
import type { Context } from "./context.js";

export interface Strategy {
  /** The block's other warps are not run, so what they put in shared memory is unknown. */
  alone: boolean;
  /** Iterations of long loops are skipped. */
  skipsLoops: boolean;
}

const STRATEGIES: Strategy[] = [
  { alone: true, skipsLoops: true },
  { alone: false, skipsLoops: true },
  { alone: true, skipsLoops: false },
  { alone: false, skipsLoops: false },
];

/** Runs each strategy that may find more than those before it. With no saved memory, only the first can. */
export function* tryStrategies<Result extends { skippedLoops?: boolean }>(
  { site, launch }: Context,
  run: (strategy: Strategy) => Result,
): Generator<Result> {
  const skippedLoops = new Set<boolean>();
  for (const strategy of STRATEGIES) {
    if (!strategy.skipsLoops && !skippedLoops.has(strategy.alone)) continue;
    const result = run(strategy);
    if (result.skippedLoops) skippedLoops.add(strategy.alone);
    yield result;
    if (!site.regionAt && !launch.memory.hasAnswered) return;
  }
}
