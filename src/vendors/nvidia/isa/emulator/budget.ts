/** Bounds the analysis of a fault. Work is counted, not timed, so that every machine stops at the same point. */

/** A step is one instruction of one warp. Every value keeps its provenance, so this bounds memory as well as time. */
const STEPS = 250_000;
/** For work that the steps undercount. It is processor time, so that a busy machine does not reach it. */
const BACKSTOP_MS = 20_000;

/** What other work costs, in steps. Putting an instruction in a control-flow graph costs one. */
export const COST = { diagnosis: 100, visitedNode: 1 / 8, scannedByte: 1 / 4096 } as const;
/** The share of a diagnosis's steps at which each phase ends. What emulation leaves is for finding the cause. */
export const SHARE = { afterHit: 0.05, emulation: 0.85, all: 1 } as const;

export class Budget {
  /** The clock ended some work, so another machine may find more. */
  timedOut = false;
  private spent = 0;
  private start = 0;
  private readonly startedAt = process.cpuUsage();
  private nextCheck = performance.now() + BACKSTOP_MS;

  constructor(private readonly steps = STEPS) {}

  spend(steps: number): void {
    this.spent += steps;
  }

  /** A fault may take several diagnoses. Each gets the steps that are left, and at least a tenth of them all. */
  beginDiagnosis(): void {
    this.start = this.spent;
    this.spend(COST.diagnosis);
  }

  /** Whether no further diagnosis should begin. */
  get isExhausted(): boolean {
    return this.spent >= this.steps || this.timedOut;
  }

  /** Whether the current diagnosis has used this share of its steps. */
  isSpent(share: number = SHARE.all): boolean {
    if (this.spent - this.start >= share * Math.max(this.steps - this.start, this.steps / 10)) return true;
    if (performance.now() < this.nextCheck) return false;
    const left = BACKSTOP_MS - process.cpuUsage(this.startedAt).user / 1000;
    this.nextCheck = performance.now() + left;
    this.timedOut = left <= 0;
    return this.timedOut;
  }
}
