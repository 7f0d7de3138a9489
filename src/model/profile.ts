/** What `profile --json` prints. Times are in microseconds, and moments count from a device's first activity. */

/** "host" is an API call, which takes no time on the device. */
export type ActivityKind = "kernel" | "copy" | "communication" | "host";

export interface PipeBound {
  /** As the profiler's column has it: "aic_mte2", "aiv_vec". */
  pipe: string;
  ratio: number;
  /** Whether the vendor calls the operator bound at this ratio. Otherwise this is only its busiest pipe. */
  saturated: boolean;
}

export interface KernelTime {
  name: string;
  kind: ActivityKind;
  calls: number;
  totalUs: number;
  meanUs: number;
  minUs?: number;
  maxUs?: number;
  /** Of the time of all device activities; for a host call, of all host calls. */
  share: number;
}

/** All the launches of one Ascend operator type. */
export interface OperatorTime extends KernelTime {
  /** "AI_CORE", "AI_VECTOR_CORE", "MIX_AIC", "AI_CPU". */
  core?: string;
  /** The share of its cycles in which each pipe was busy, weighted by time. Pipes overlap. */
  pipes?: Record<string, number>;
  bound?: PipeBound;
  advice: string[];
}

export interface Gap {
  startUs: number;
  durationUs: number;
  after: string;
  before: string;
}

/** A stretch in which the device mostly waited for the next launch. */
export interface Stretch {
  startUs: number;
  durationUs: number;
  launches: number;
  idleUs: number;
}

export interface DeviceTime {
  name: string;
  /** From the first activity's start to the last one's end. */
  spanUs: number;
  /** With any activity running: overlaps count once. */
  busyUs: number;
  idleUs: number;
  /** The longest few. */
  gaps: Gap[];
  launchBound?: {
    /** "launch-calls": the trace shows that each launch came late. "timing": inferred from short kernels and long gaps. */
    basis: "launch-calls" | "timing";
    count: number;
    idleUs: number;
    /** The few with the most idle time. */
    stretches: Stretch[];
  };
}

export interface Profile {
  format: string;
  files: string[];
  /** Of all device activities. */
  calls: number;
  totalUs: number;
  /** By total time, the largest first. */
  kernels: KernelTime[];
  operators?: OperatorTime[];
  devices: DeviceTime[];
  notes: string[];
}

export interface KernelChange {
  name: string;
  change: "slower" | "faster" | "more-calls" | "fewer-calls" | "new" | "gone";
  /** What the change costs B; negative if it saves time. For "slower" and "faster", at B's number of calls. */
  deltaUs: number;
  a?: KernelTime;
  b?: KernelTime;
}

export interface ProfileDiff {
  a: Profile;
  b: Profile;
  /** The costliest first. */
  changes: KernelChange[];
  notes: string[];
}

/** What `profile -- CMD` can run a program under, in the order in which it looks for them. */
export const PROFILERS = ["msprof", "rocprofv3", "nsys", "torch"] as const;
export type Profiler = (typeof PROFILERS)[number];
