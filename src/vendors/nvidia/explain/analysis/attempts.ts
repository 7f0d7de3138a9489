/** The ways to re-execute a warp, from the quickest to the most faithful. */
import type { Case } from "./case.js";

export interface Attempt {
  /** The block's other warps are not run, so what they put in shared memory is unknown. */
  alone: boolean;
  /** Rounds of long loops are left out. */
  hurries: boolean;
}

const ATTEMPTS: Attempt[] = [
  { alone: true, hurries: true },
  { alone: false, hurries: true },
  { alone: true, hurries: false },
  { alone: false, hurries: false },
];

/** The result of each attempt that may find more than those before it. With no memory to read, only the first can. */
export function* attempts<Result extends { hurried?: boolean }>(
  { site, launch }: Case,
  run: (attempt: Attempt) => Result,
): Generator<Result> {
  const hurried = new Set<boolean>();
  for (const attempt of ATTEMPTS) {
    if (!attempt.hurries && !hurried.has(attempt.alone)) continue;
    const result = run(attempt);
    if (result.hurried) hurried.add(attempt.alone);
    yield result;
    if (!site.regionAt && !launch.memory.hasAnswered) return;
  }
}
