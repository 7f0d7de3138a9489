/** `stacks.json`: the processes of one host, as they were when a job stood still or one of them crashed. */
import * as v from "valibot";
import { readJson } from "../../../formats/json.js";
import { Address, Count, Flag, Frame, MaybeCount, MaybeText } from "../../../model/common.js";
import type { InputFile } from "../../../platform/reader.js";
import { parseOrRefuse } from "../../../util/parse.js";

export const STACKS_FILE = { path: "stacks.json", role: "stacks", share: "data" } as const;
const MAX_FILE_BYTES = 256 << 20;

const Seconds = v.pipe(v.number(), v.finite(), v.minValue(0));

export const NativeFrame = v.object({ ...Frame.entries, library: MaybeText });
export type NativeFrame = v.InferOutput<typeof NativeFrame>;

/** Stacks are innermost first. A thread that is running has no native one. */
export const Thread = v.object({
  id: Count,
  name: v.string(),
  python: v.array(Frame),
  native: v.array(NativeFrame),
  isRunning: Flag,
  /** What it sleeps until: another thread wakes it, with no timeout; stdin has data; or a time has passed. */
  awaits: v.optional(v.picklist(["waking", "input", "time"])),
  /** How long it has not run at all. */
  asleep: Seconds,
  /** How long it has been seen at one Python instruction, and in one chain of functions, with no I/O and no launch. */
  inPlace: Seconds,
  inFunction: Seconds,
});
export type Thread = v.InferOutput<typeof Thread>;

/** A process's part in torch.distributed. */
export const Member = v.object({
  rank: Count,
  size: Count,
  /** Alike for all ranks of a job, on any host. */
  job: v.string(),
  /** The thread that joined it. */
  thread: Count,
  groups: Count,
  /** Some group runs its collectives on a device. */
  usesDevice: v.boolean(),
  /** The shortest of its groups'. */
  timeout: v.optional(Seconds),
});
export type Member = v.InferOutput<typeof Member>;

export const ProcessStacks = v.object({
  pid: Count,
  parent: Count,
  name: v.string(),
  member: v.optional(Member),
  threads: v.array(Thread),
  /** How long ago it was last seen to compute and get somewhere. */
  worked: v.optional(Seconds),
  /** Its last kernels, oldest first, where the CUDA probe counts them. */
  launches: v.optional(v.array(v.string())),
  /** It waits to write to a pipe that is full. */
  hasFullPipe: Flag,
  /** Why it has no stacks. */
  problem: MaybeText,
});
export type ProcessStacks = v.InferOutput<typeof ProcessStacks>;

/** What one host tells the others of a rank. */
export const RankState = v.object({
  host: MaybeText,
  frame: v.optional(Frame),
  /** The collective that it is in. */
  call: MaybeText,
  /** How long it is known to have been in that one call. */
  waited: Seconds,
  /** How long it has shown no progress. */
  still: Seconds,
  /** It waits for work from outside, or for its own queue. */
  idles: v.optional(v.picklist(["serving", "reading"])),
  hasExited: Flag,
});
export type RankState = v.InferOutput<typeof RankState>;

export const RankGroup = v.object({ ...RankState.entries, ranks: v.array(Count) });
export type RankGroup = v.InferOutput<typeof RankGroup>;

export const Crash = v.object({
  pid: Count,
  thread: Count,
  signal: v.string(),
  /** Whose access failed. */
  address: v.optional(Address),
  /** What is mapped there: "none", or permissions and a file as /proc lists them. */
  mapping: v.optional(v.object({ access: v.string(), path: v.string() })),
  isStackOverflow: Flag,
  /** The tensors in the thread's variables whose storage holds that address. */
  tensors: v.optional(v.array(v.object({ name: v.string(), device: v.string(), offset: Count, bytes: Count }))),
  /** The device whose allocation holds it, by the CUDA probe. */
  device: MaybeCount,
});
export type Crash = v.InferOutput<typeof Crash>;

export const StacksFile = v.object({
  faultsceneStacks: v.literal(1),
  trigger: v.picklist(["hang", "timeout", "crash"]),
  time: v.string(),
  hangSeconds: v.optional(Seconds),
  /** The job that stood still. */
  job: v.optional(v.pick(Member, ["job", "size"])),
  processes: v.array(ProcessStacks),
  /** Its ranks that have no process here. */
  others: v.optional(v.array(RankGroup)),
  crash: v.optional(Crash),
});
export type StacksFile = v.InferOutput<typeof StacksFile>;

export function isStacksFile({ head }: InputFile): boolean {
  return /^\W{0,16}"faultsceneStacks"/.test(head.toString("latin1", 0, 64).replace(/[^!-~]/g, ""));
}

export function readStacksFile({ source, name }: InputFile): StacksFile {
  return parseOrRefuse(StacksFile, readJson(source, MAX_FILE_BYTES), `${name} is a damaged or newer file of stacks`);
}

export function stacksText(file: Omit<StacksFile, "faultsceneStacks">): string {
  return JSON.stringify({ faultsceneStacks: 1, ...file });
}
