/** What a thread waits for, by its stacks. */
import type { Frame } from "../../../model/common.js";
import { isLibraryFrame } from "../../../model/frames.js";
import type { ProcessStacks, Thread } from "../stacks/file.js";

const nameOf = ({ file, function: name }: Frame = {}): string => `${file} ${name}`;
const isIn = ({ python }: Thread, pattern: RegExp): boolean => python.some((frame) => pattern.test(nameOf(frame)));
const isAt = ({ python }: Thread, pattern: RegExp): boolean => pattern.test(nameOf(python[0]));
const calls = ({ native }: Thread, pattern: RegExp): boolean =>
  native.some((frame) => pattern.test(frame.function ?? ""));

const C10D = /\/torch\/distributed\/(?:distributed_c10d|rendezvous)\.py /;
/** These poll, and no program calls them in a loop. */
const MEETING = /\/distributed_c10d\.py (?:init_process_group|new_group)$/;
const BACKWARD = /\/torch\/autograd\/\w+\.py (?:_engine_run_backward|backward|grad)$/;
const C10D_WAIT =
  /^c10d::(?:(?:\w+::)*\w*Work\w*::wait|Reducer::(?:finalize_backward|sync_bucket_indices)|\w*Store::(?:wait|get))$/;
const GLOO_CALL =
  /^gloo::(?:\(anonymous namespace\)::)?(allreduce|allgather|alltoall|barrier|broadcast|gather|reduce|scatter)v?\b/;
const DEVICE_LIBRARY = /^lib(?:cuda|amdhip64|hsa-runtime64|ascendcl|nccl|rccl|hccl)\./;
const STANDARD_WAIT =
  /\/(?:threading|queue|selectors|socket|subprocess|concurrent\/futures\/\w+|multiprocessing\/\w+)\.py /;
const SERVING =
  /\/socketserver\.py serve_forever$|\/asyncio\/(?:base_events|runners)\.py |\/socket\.py accept$|\/(?:zmq|grpc)\/|\/pdb\.py /;
const LOCKING = /^with\b|(?:lock|mutex)\w*\.(?:acquire|__enter__)\(/i;
const LOCK_METHOD = /\/(?:threading|multiprocessing\/synchronize)\.py __enter__$/;
const PROCESS_START = /\/multiprocessing\/process\.py _bootstrap$/;

export interface Collective {
  thread: Thread;
  call: string;
  /** How long it is known to have been in this one call. */
  waited: number;
}

export const [SPINNING, DEVICE_WAIT] = ["a call that spins", "a wait for its GPU"];

/** Whether its native stack could show a collective. */
export const mayBeInCollective = (thread: Thread): boolean => thread.asleep > 0 && !isAt(thread, STANDARD_WAIT);

export const isInBackward = (thread: Thread): boolean => isAt(thread, BACKWARD);

/** The collective that Gloo's own threads are working on, if there is just one kind. */
function glooCall({ threads }: ProcessStacks): string | undefined {
  const names = threads.flatMap(({ native }) =>
    native.flatMap((frame) => GLOO_CALL.exec(frame.function ?? "")?.[1] ?? []),
  );
  return new Set(names).size === 1
    ? names[0]?.replace(/^all(?!to)/, "all_").replace("alltoall", "all_to_all")
    : undefined;
}

function callOf(thread: Thread, process: ProcessStacks): string | undefined {
  if (isAt(thread, C10D)) {
    const outermost = thread.python.findLast((frame) => C10D.test(nameOf(frame)));
    return outermost?.function;
  }
  // With a GPU, the backward pass ends on a thread of the autograd engine's.
  const isBackward = isInBackward(thread);
  if (!(isBackward ? process.threads : [thread]).some((one) => calls(one, C10D_WAIT))) return undefined;
  if (isBackward) return "the collective of backward";
  return calls(thread, /Store::/) ? "a wait on the store" : (glooCall(process) ?? "a collective");
}

export function collectiveOf(process: ProcessStacks): Collective | undefined {
  const waits = process.threads.flatMap((thread) => {
    const call = thread.python.length > 0 && callOf(thread, process);
    return call ? { thread, call, waited: isIn(thread, MEETING) ? thread.inFunction : thread.asleep } : [];
  });
  const thread = leadThread(process);
  // A helper that listens for ever does not make the rank a waiting one, unless the rank itself only waits for threads.
  const own =
    waits.find((wait) => wait.thread === thread) ??
    (thread && isAt(thread, /\/threading\.py (?:join|_wait_for_tstate_lock|_shutdown)$/) && waits[0]);
  if (own || !thread || !process.member) return own || undefined;
  const timesOut = process.threads.some((one) => calls(one, /^abort$/) && calls(one, /watchdog/i));
  if (timesOut) return { thread, call: "a collective that timed out", waited: thread.inPlace };
  if (!process.member.usesDevice) return undefined;
  // A collective on a device returns at once, and the host waits later. Only a count of launches shows that it is one wait.
  const waited = Math.max(thread.asleep, process.launches ? thread.inPlace : 0);
  if (thread.native.some(({ library = "" }) => DEVICE_LIBRARY.test(library)))
    return { thread, call: DEVICE_WAIT, waited };
  const spinner = isInBackward(thread) ? process.threads.find(({ isRunning }) => isRunning) : thread;
  return spinner?.isRunning && thread.inPlace > 0 ? { thread, call: SPINNING, waited } : undefined;
}

/** The thread that does a process's work: the one that joined the job, or else the first. */
export function leadThread({ threads, member, pid }: ProcessStacks): Thread | undefined {
  const withId = (id: number | undefined) => threads.find((thread) => thread.id === id && thread.python.length > 0);
  return withId(member?.thread) ?? withId(pid) ?? threads.find(({ id }) => id === pid) ?? threads[0];
}

/** Queues, events and pools are made of locks too, and one that waits in those may only be idle. */
export function waitsForLock({ awaits, python }: Thread): boolean {
  const taker = python.find((frame) => !LOCK_METHOD.test(nameOf(frame)));
  return awaits === "waking" && LOCKING.test(python[0]?.source ?? "") && !STANDARD_WAIT.test(nameOf(taker));
}

export const wasForked = (thread: Thread): boolean => isIn(thread, /\/multiprocessing\/popen_fork\.py _launch$/);

export const waitsForChild = (thread: Thread): boolean =>
  isIn(thread, /\/subprocess\.py wait$/) && !isIn(thread, /\/subprocess\.py _communicate$/);

export const waitsForThread = (thread: Thread): boolean => isAt(thread, /\/threading\.py /);

/** It waits for requests. An event loop that has called the program's own code does not. */
export function serves(thread: Thread): boolean {
  const at = thread.python.findIndex((frame) => SERVING.test(nameOf(frame)));
  return thread.awaits === "input" || (at >= 0 && thread.python.slice(0, at).every(isLibraryFrame));
}

export const waitsForBatch = (thread: Thread): boolean => isIn(thread, /\/data\/dataloader\.py _(?:try_)?get_data$/);
export const sendsBatches = (thread: Thread): boolean => isIn(thread, /\/multiprocessing\/queues\.py _feed$/);

/** A dataloader's worker, unless it only waits to be given indices. */
export function makesBatch({ python }: Thread): boolean {
  const at = python.findIndex((frame) => /\/data\/_utils\/worker\.py _worker_loop$/.test(nameOf(frame)));
  return at > 0 && !/\/multiprocessing\//.test(nameOf(python[at - 1]));
}

export const waitsForTask = (thread: Thread): boolean =>
  isAt(thread, /\/ray\/(?:_private\/)?worker\.py (?:get_objects|wait)$/);

/** A worker of Ray that is in the program's code. */
export function runsTask(thread: Thread, { threads }: ProcessStacks): boolean {
  const isWorker = threads.some((one) => isIn(one, /\/ray\/(?:_private\/)?worker\.py main_loop$/));
  const isCalledByRay = isIn(thread, /\/ray\/(?:_private\/)?(?:worker\.py main_loop|function_manager\.py \w+)$/);
  return isWorker && isCalledByRay && !thread.python.every(isLibraryFrame);
}

/** Without the frames that a forked process has from its parent. */
export function ownFrames({ python }: Thread): Frame[] {
  const start = python.findIndex((frame) => PROCESS_START.test(nameOf(frame)));
  return start < 0 ? python : python.slice(0, start + 1);
}
