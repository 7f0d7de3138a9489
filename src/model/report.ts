/** The report that `explain --json` prints. A field is present only when the evidence proves it. */

import * as v from "valibot";
import { StuckBlocks } from "./barriers.js";
import { Cause, CauseText } from "./cause.js";
import { Count, Dim3, Fact, Frame, Process, Table, Vendor } from "./common.js";
import { CompilerInfo } from "./compiler.js";
import { RankEvent } from "./job.js";
import { Access, Argument, Kernel, RecentLaunch, Warp } from "./kernel.js";
import { Memory } from "./memory.js";
import { NonFinite } from "./non-finite.js";
import { WaitGraph } from "./waits.js";

export const REPORT_SCHEMA = 1;

export const Category = v.picklist([
  "memory-fault",
  "misaligned-address",
  "illegal-instruction",
  "device-assert",
  "trap",
  "hang",
  "out-of-memory",
  "hardware",
  "launch-config",
  "compiler-crash",
  "compile-error",
  "missing-api",
  "install",
  "communication",
  "accuracy",
  "unknown",
  "host",
]);
export type Category = v.InferOutput<typeof Category>;

export const Evidence = v.object({
  file: v.optional(v.string()),
  line: v.optional(Count),
  text: v.string(),
  /** The parts of a long line that matter, which the terminal shows in its place. */
  brief: v.optional(v.string()),
  /** How many like lines were folded into this one. */
  repeats: v.optional(Count),
});
export type Evidence = v.InferOutput<typeof Evidence>;

/** A later error that the finding caused: a sticky error, a peer's timeout, teardown. */
export const Consequence = v.object({
  category: v.optional(Category),
  summary: v.string(),
  ranks: v.optional(v.array(Count)),
  count: v.optional(Count),
  evidence: v.optional(v.array(Evidence)),
});
export type Consequence = v.InferOutput<typeof Consequence>;

export const Finding = v.object({
  category: Category,
  vendor: Vendor,
  summary: v.string(),
  /** Equal for the same bug across runs, hosts and addresses. */
  signature: v.string(),
  /** The strongest evidence behind it. */
  basis: v.optional(v.picklist(["dump", "launches", "log"])),
  /** ISO 8601, without a zone where the log gave none. */
  time: v.optional(v.string()),
  /** The folder of the scene that it came from. */
  scene: v.optional(v.string()),
  process: v.optional(Process),
  kernel: v.optional(Kernel),
  block: v.optional(Dim3),
  /** Where the device lists several that failed: all of those, `block` among them. */
  blocks: v.optional(v.array(Dim3)),
  thread: v.optional(Dim3),
  /** Device frames, innermost first, inlined ones too. For a compiler, the source that it was compiling. */
  stack: v.optional(v.array(Frame)),
  /** For a kernel of PyTorch's backward pass: the forward operator, and the host stack that ran it. */
  backwardOf: v.optional(v.object({ operator: v.optional(v.string()), stack: v.optional(v.array(Frame)) })),
  access: v.optional(Access),
  arguments: v.optional(v.array(Argument)),
  /** At most one that is proven, then the suspects. A later release's unknown kind leaves only the text. */
  causes: v.fallback(v.optional(v.array(Cause)), undefined),
  /** Worded from `causes` at the end of `explain`, as `suspects` is. No reader or rule sets or reads either. */
  cause: v.optional(CauseText),
  compiler: v.optional(CompilerInfo),
  warp: v.optional(Warp),
  /** Of a kernel that is deadlocked. */
  barriers: v.optional(v.array(StuckBlocks)),
  memory: v.optional(Memory),
  nonFinite: v.optional(NonFinite),
  /** Oldest first. */
  launches: v.optional(v.array(RecentLaunch)),
  ranks: v.optional(v.array(RankEvent)),
  waits: v.optional(WaitGraph),
  /** Facts of the fault that have no field; the terminal shows them. */
  facts: v.optional(v.array(Fact)),
  tables: v.optional(v.array(Table)),
  /** Versions, hardware and settings. */
  environment: v.optional(v.array(Fact)),
  evidence: v.array(Evidence),
  suspects: v.array(v.string()),
  advice: v.array(v.string()),
  consequences: v.array(Consequence),
});
export type Finding = v.InferOutput<typeof Finding>;

/** What ended a job that shows no accelerator's or compiler's fault: an exception, a signal, an exit status. */
export const Ending = v.pick(Finding, ["summary", "process", "evidence", "advice"]);
export type Ending = v.InferOutput<typeof Ending>;

export const Report = v.object({
  schema: v.literal(REPORT_SCHEMA),
  /** First cause first. */
  findings: v.array(Finding),
  /** Only when there is no finding. */
  ending: v.optional(Ending),
  /** What is missing or was skipped, and how to get it. */
  notes: v.array(v.string()),
  /** What the inputs hold apart from faults: a cache folder's stages, printed tensors. */
  tables: v.optional(v.array(Table)),
});
export type Report = v.InferOutput<typeof Report>;
