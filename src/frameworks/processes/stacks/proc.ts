/** What /proc says of processes and threads. Reading it does not stop, wake or signal them. */
import { readFileSync, readlinkSync } from "node:fs";
import { listFolder } from "../../../host/files.js";
import { orElse } from "../../../util/errors.js";
import type { Thread } from "./file.js";

/** Empty if the process has gone, or the kernel does not tell. */
export const procText = (path: string): string => orElse("", () => readFileSync(`/proc/${path}`, "utf8"));

export interface Task {
  id: number;
  name: string;
  state: string;
  parent: number;
  /** CPU time, in hundredths of a second. */
  ticks: number;
  /** With the id, this tells it from a later one. */
  started: string;
}

function taskAt(path: string): Task | undefined {
  const [, id, name = "", rest] = /^(\d+) \((.*)\) (.*)/s.exec(procText(`${path}/stat`)) ?? [];
  const fields = rest?.split(" ");
  if (!fields || /[ZX]/.test(fields[0] ?? "")) return undefined;
  const [state = "", parent, user, system, started = ""] = [0, 1, 11, 12, 19].map((at) => fields[at]);
  return { id: Number(id), name, state, parent: Number(parent), ticks: Number(user) + Number(system), started };
}

export const processAt = (pid: number): Task | undefined => taskAt(String(pid));
export const threadAt = (pid: number, id: number): Task | undefined => taskAt(`${pid}/task/${id}`);
export const threadIds = (pid: number): number[] => listFolder(`/proc/${pid}/task`).map(Number);

/** Changes whenever the thread has run. Empty where the kernel does not count that. */
export function switchesOf(pid: number, id: number): string {
  const counts = procText(`${pid}/task/${id}/status`).match(/(?<=ctxt_switches:\s+)\d+/g) ?? [];
  return counts.some((count) => count !== "0") ? counts.join() : "";
}

/** Changes whenever the thread has read or written. */
export function transfersOf(pid: number, id: number): string {
  return procText(`${pid}/task/${id}/io`).split("\n", 2).join();
}

export interface Blocked {
  pc: number;
  sp: number;
  awaits: Thread["awaits"];
}

const CALLS =
  process.arch === "x64"
    ? { futex: 202, read: 0, writes: [1, 20], sleeps: [35, 230], selects: [23, 270] }
    : { futex: 98, read: 63, writes: [64, 66], sleeps: [101, 115], selects: [72] };

function awaitedIn([call = -1, first, , , timeout]: number[]): Thread["awaits"] {
  if (call === CALLS.futex) return timeout === 0 ? "waking" : undefined;
  if (call === CALLS.read) return first === 0 ? "input" : undefined;
  return CALLS.sleeps.includes(call) || (CALLS.selects.includes(call) && first === 0) ? "time" : undefined;
}

/** Where a thread is, unless it is running. */
export function blockedAt(pid: number, id: number): Blocked | undefined {
  const words = procText(`${pid}/task/${id}/syscall`).trim().split(" ").map(Number);
  const [sp, pc] = words.slice(-2);
  return sp && pc ? { pc, sp, awaits: awaitedIn(words) } : undefined;
}

/** Whether a process's first thread sleeps in a write to a pipe, which is then full. */
export function waitsOnFullPipe(pid: number): boolean {
  const [call = -1, descriptor] = procText(`${pid}/syscall`).split(" ").map(Number);
  return (
    CALLS.writes.includes(call) && orElse("", () => readlinkSync(`/proc/${pid}/fd/${descriptor}`)).startsWith("pipe:")
  );
}

export function variablesOf(pid: number): Record<string, string> {
  const entries = procText(`${pid}/environ`).split("\0");
  return Object.fromEntries(entries.flatMap((entry) => (entry.includes("=") ? [entry.split(/=(.*)/s, 2)] : [])));
}

/** The processes of one run: those that started with its variable, as a daemon does too, and their children. */
export class ProcessTree {
  #known = new Map<number, { started: string; isOurs: boolean }>();

  constructor(
    private readonly variable: string,
    private readonly value: string,
  ) {}

  list(): Task[] {
    const pids = new Set(listFolder("/proc").map(Number).filter(Boolean));
    for (const pid of this.#known.keys()) if (!pids.has(pid)) this.#known.delete(pid);
    return [...pids].flatMap((pid) => (this.#known.get(pid)?.isOurs === false ? [] : (this.find(pid) ?? [])));
  }

  find(pid: number): Task | undefined {
    const task = processAt(pid);
    if (!task) return undefined;
    if (this.#known.get(pid)?.started !== task.started) {
      const entry = { started: task.started, isOurs: false };
      this.#known.set(pid, entry);
      // A program that sets its own title overwrites its variables.
      const isChild = task.parent === process.pid ? task.name === "relay" : this.find(task.parent) !== undefined;
      const value = variablesOf(pid)[this.variable];
      entry.isOurs = value === undefined ? isChild : value === this.value;
    }
    return this.#known.get(pid)?.isOurs ? task : undefined;
  }
}
