/** One process, looked at now and then from outside: where each thread is, and for how long it has been there. */
import { readlinkSync } from "node:fs";
import { tryReadText } from "../../../host/files.js";
import type { Frame } from "../../../model/common.js";
import { messageOf, orElse } from "../../../util/errors.js";
import { hex } from "../../../util/units.js";
import { findLaunches, type Launches } from "./cuda-probe.js";
import type { NativeFrame, ProcessStacks, Thread } from "./file.js";
import { Memory, mappingsOf } from "./memory.js";
import { blockedAt, switchesOf, type Task, threadAt, threadIds, transfersOf, waitsOnFullPipe } from "./proc.js";
import { findRuntime, type LiveFrame, PythonReader, type Runtime } from "./python.js";
import type { Symbols } from "./symbols.js";
import { unwind } from "./unwind.js";

/** More of a core than a heartbeat or a polling loop takes. */
const BUSY_SHARE = 0.1;
const MAX_NATIVE_FRAMES = 64;
const NOT_ALLOWED =
  "the kernel does not let `run` read it: it is another user's, or `kernel.yama.ptrace_scope` forbids it";

const now = (): number => performance.now() / 1000;

/** How long a value has been what it is. */
class Unchanged {
  #value?: string;
  #since = 0;

  seconds(value: string | undefined, time: number): number {
    if (value === undefined || value !== this.#value) [this.#value, this.#since] = [value, time];
    return Math.round(10 * (time - this.#since)) / 10;
  }
}

class History {
  readonly asleep = new Unchanged();
  readonly inPlace = new Unchanged();
  readonly inFunction = new Unchanged();
  ticks?: number;
  /** These hold for as long as it sleeps. */
  native?: NativeFrame[];
  source?: string;
}

export class WatchedProcess {
  readonly #histories = new Map<number, History>();
  #program?: { path: string; runtime?: Runtime | string; launches?: Launches };
  #last?: { time: number; ticks: number };
  #worked?: number;
  #looks = 0;

  constructor(
    readonly pid: number,
    readonly started: string,
    private readonly symbols: Symbols,
  ) {}

  /** Lists the threads that run Python. */
  look({ parent, name, ticks }: Task): ProcessStacks {
    const [time, last] = [now(), this.#last];
    const isBusy = (before: number | undefined, after: number) =>
      last !== undefined && after - (before ?? 0) > Math.max(1, 100 * BUSY_SHARE * (time - last.time));
    const stacks: ProcessStacks = { pid: this.pid, parent, name, threads: [] };
    stacks.problem = this.#reading((memory) => {
      const { runtime, launches } = this.#identify(memory);
      const launched = launches?.count(memory) ?? 0;
      if (launches && launched > 0) stacks.launches = launches.last(memory);
      if (typeof runtime !== "object") return runtime;
      for (const [id, frames] of new PythonReader(memory, runtime).stacks()) {
        const task = threadAt(this.pid, id);
        if (!task) continue;
        const history = this.#historyOf(id);
        const thread = this.#threadOf(task, frames, launched, time);
        if (thread.inFunction === 0 && isBusy(history.ticks, task.ticks)) this.#worked = time;
        history.ticks = task.ticks;
        stacks.threads.push(thread);
      }
      return undefined;
    });
    if (stacks.threads.length === 0 && isBusy(last?.ticks, ticks)) this.#worked = time;
    for (const id of this.#histories.keys())
      if (!stacks.threads.some((one) => one.id === id)) this.#histories.delete(id);
    this.#last = { time, ticks };
    return this.#worked === undefined ? stacks : { ...stacks, worked: time - this.#worked };
  }

  /** Adds native stacks to the last look: to the threads that are `wanted`, or else to all, with those that run no Python. */
  addNative(stacks: ProcessStacks, wanted?: (thread: Thread) => boolean): void {
    if (!wanted && waitsOnFullPipe(this.pid)) stacks.hasFullPipe = true;
    const listed = new Set(stacks.threads.map(({ id }) => id));
    const tasks = wanted ? [] : threadIds(this.pid).flatMap((id) => (!listed.has(id) && threadAt(this.pid, id)) || []);
    stacks.threads.push(...tasks.map(bareThread));
    const pending = stacks.threads.flatMap((thread) => {
      if (wanted?.(thread) === false || thread.native.length > 0) return [];
      const known = this.#histories.get(thread.id)?.native;
      if (known) thread.native = known;
      const start = !known && blockedAt(this.pid, thread.id);
      return start ? { thread, start } : [];
    });
    if (pending.length === 0) return;
    this.#reading((memory) => {
      const mappings = mappingsOf(this.pid);
      const starts = pending.map(({ start }) => start);
      const unwound = unwind(memory, mappings, starts).map((all) => all.slice(0, MAX_NATIVE_FRAMES));
      // A stack that changed as it was read may be a mixture of two.
      const isSound = pending.map(({ thread, start }) => blockedAt(this.pid, thread.id)?.sp === start.sp);
      const addresses = unwound.map((all) => all.map(({ address }) => address));
      const frames = this.symbols.frames(mappings, addresses.flat());
      for (const [at, { thread }] of pending.entries()) {
        if (isSound[at]) thread.native = (addresses[at] ?? []).map((one) => frames.get(one) ?? { pc: hex(one) });
        const history = this.#histories.get(thread.id);
        if (history) history.native = thread.native;
      }
      return undefined;
    });
  }

  /** Returns why it could not be read, if so. */
  #reading(read: (memory: Memory) => string | undefined): string | undefined {
    let memory: Memory | undefined;
    try {
      memory = new Memory(this.pid);
      return read(memory);
    } catch (error) {
      return /^(?:EACCES|EPERM)/.test(messageOf(error)) ? NOT_ALLOWED : "it ended or changed as it was read";
    } finally {
      memory?.close();
    }
  }

  /** A process may replace its program, and at the first look its libraries may still be loading. */
  #identify(memory: Memory): { runtime?: Runtime | string; launches?: Launches } {
    const path = readlinkSync(`/proc/${this.pid}/exe`);
    const { runtime } = this.#program ?? {};
    const isStale = typeof runtime === "object" && !orElse(false, () => memory.word(runtime.codeType) > 0);
    if (this.#program?.path === path && !isStale && (runtime || this.#looks++ > 1)) return this.#program;
    const mappings = mappingsOf(this.pid);
    this.#program = { path, runtime: findRuntime(memory, mappings), launches: findLaunches(memory, mappings) };
    return this.#program;
  }

  #historyOf(id: number): History {
    const history = this.#histories.get(id) ?? new History();
    this.#histories.set(id, history);
    return history;
  }

  #threadOf(task: Task, frames: LiveFrame[], launched: number, time: number): Thread {
    const history = this.#historyOf(task.id);
    const functions = `${frames.map(({ code }, at) => `${code} ${at && frames[at]?.offset}`)} ${transfersOf(this.pid, task.id)} ${launched}`;
    const place = `${functions} ${frames[0]?.offset}`;
    const switches = task.state !== "R" && switchesOf(this.pid, task.id);
    const thread: Thread = {
      ...bareThread(task),
      python: frames.map(({ frame }) => frame),
      asleep: history.asleep.seconds(switches ? `${switches} ${task.ticks}` : undefined, time),
      inPlace: history.inPlace.seconds(place, time),
      inFunction: history.inFunction.seconds(functions, time),
    };
    if (thread.asleep === 0) history.native = history.source = undefined;
    else thread.awaits = blockedAt(this.pid, task.id)?.awaits;
    if (thread.awaits === "waking" && thread.python[0]) {
      // Only its text tells a lock from other waits inside Python itself.
      history.source ??= this.#sourceOf(thread.python[0]);
      thread.python[0].source = history.source || undefined;
    }
    return thread;
  }

  #sourceOf({ file = "", line = 0 }: Frame): string {
    const text = file.endsWith(".py") ? tryReadText(file.startsWith("/") ? "" : `/proc/${this.pid}/cwd`, file) : "";
    return text?.split(/\r\n?|\n/)[line - 1]?.trim() ?? "";
  }
}

export function bareThread({ id, name, state }: Pick<Task, "id" | "name" | "state">): Thread {
  return {
    id,
    name,
    python: [],
    native: [],
    isRunning: state === "R" || undefined,
    asleep: 0,
    inPlace: 0,
    inFunction: 0,
  };
}
