/** The processes of a run, and which of them are ranks. */
import { createHash } from "node:crypto";
import { hostname } from "node:os";
import { jobIdentity } from "../distributed/identity.js";
import type { GroupMessage } from "./messages.js";
import type { Member, ProcessStacks, Thread } from "./stacks/file.js";
import { type ProcessTree, type Task, variablesOf } from "./stacks/proc.js";
import { Symbols } from "./stacks/symbols.js";
import { WatchedProcess } from "./stacks/watched.js";

const DEVICE_BACKEND = /[nrhx]ccl/;
const LOOPBACK = /\b(?:localhost|127\.0\.0\.\d+)\b/;

export interface Joined {
  member: Member;
  /** By `Date.now()`. */
  time: number;
  started: string;
  /** PyTorch picks a backend by each tensor's device. */
  isAutomatic: boolean;
  env: Record<string, string>;
}

export class Census {
  readonly symbols = new Symbols();
  /** By pid. Ranks that have exited stay, until another process takes their place. */
  readonly joined = new Map<number, Joined>();
  readonly #watched = new Map<number, WatchedProcess>();

  constructor(
    readonly tree: ProcessTree,
    private readonly runEnv: Readonly<NodeJS.ProcessEnv>,
  ) {}

  noteGroup({ pid, backend, timeout, member: given }: GroupMessage): void {
    const task = this.tree.find(pid);
    if (task && given) {
      const { place, ...rest } = given;
      const where = [place, given.size, jobIdentity(this.runEnv).job, LOOPBACK.test(place) && hostname()];
      const job = createHash("sha256").update(JSON.stringify(where)).digest("hex").slice(0, 16);
      for (const [other, { member, started }] of this.joined) {
        const isReplaced = member.job !== job || member.rank === given.rank;
        if (isReplaced && this.tree.find(other)?.started !== started) this.joined.delete(other);
      }
      const member = { ...rest, job, groups: 0, usesDevice: false };
      const isAutomatic = backend === "undefined";
      this.joined.set(pid, { member, time: Date.now(), started: task.started, isAutomatic, env: variablesOf(pid) });
    }
    const member = this.joined.get(pid)?.member;
    if (!member) return;
    member.groups++;
    member.usesDevice ||= DEVICE_BACKEND.test(backend);
    if (timeout && timeout > 0) member.timeout = Math.min(timeout, member.timeout ?? timeout);
  }

  look(): ProcessStacks[] {
    const tasks = this.tree.list().filter(({ parent }) => parent !== process.pid);
    const pids = new Set(tasks.map(({ id }) => id));
    for (const pid of this.#watched.keys()) if (!pids.has(pid)) this.#watched.delete(pid);
    this.#noteLatecomers(tasks);
    return tasks.map((task) => {
      const known = this.#watched.get(task.id);
      const watched = known?.started === task.started ? known : new WatchedProcess(task.id, task.started, this.symbols);
      this.#watched.set(task.id, watched);
      const stacks = watched.look(task);
      const joined = this.joined.get(task.id);
      if (joined?.started !== task.started) return stacks;
      const usesDevice = joined.member.usesDevice || (joined.isAutomatic && stacks.launches !== undefined);
      return { ...stacks, member: { ...joined.member, usesDevice } };
    });
  }

  /** A rank that is stuck before it joins is known by its launcher's variables, beside a sibling that has joined. */
  #noteLatecomers(tasks: Task[]): void {
    for (const { id, parent, started } of tasks.filter((task) => !this.joined.has(task.id))) {
      const sibling = this.joined.get(
        tasks.find((task) => task.parent === parent && this.joined.has(task.id))?.id ?? 0,
      );
      if (!sibling || jobIdentity(sibling.env).rank !== sibling.member.rank) continue;
      const env = variablesOf(id);
      const { rank = sibling.member.size } = jobIdentity(env);
      const isTaken = [...this.joined.values()].some(
        ({ member }) => member.job === sibling.member.job && member.rank === rank,
      );
      if (rank >= sibling.member.size || isTaken) continue;
      this.joined.set(id, { ...sibling, started, env, member: { ...sibling.member, rank, thread: id } });
    }
  }

  /** Only adds to what the next look knows of how long each thread has stood still. */
  lookAgain(pids: number[]): void {
    for (const task of pids.flatMap((pid) => this.tree.find(pid) ?? [])) this.#watched.get(task.id)?.look(task);
  }

  addNative(stacks: ProcessStacks, wanted?: (thread: Thread) => boolean): void {
    this.#watched.get(stacks.pid)?.addNative(stacks, wanted);
  }
}
