/** One job as this host sees it: its own ranks, and what the other hosts say of theirs. */
import { hostname } from "node:os";
import type { Run } from "../../../platform/capture.js";
import { jobIdentity } from "../../distributed/identity.js";
import type { Census, Joined } from "../census.js";
import type { ProcessStacks, RankGroup } from "../stacks/file.js";
import { Hosts, type Notice } from "./hosts.js";
import { intoGroups, type Rank, ranksIn, type Standstill, standstillOf, withOthers } from "./ranks.js";
import { isInBackward, mayBeInCollective } from "./threads.js";

export interface JobView {
  own: Rank[];
  others: RankGroup[];
  standstill?: Standstill;
}

/** PyTorch's for Gloo, which is its longest. */
const DEFAULT_TIMEOUT_SECONDS = 1800;

export class Job {
  readonly #hosts: Hosts;
  readonly #host: string;
  #timedOutAt?: number;
  notices: Notice[] = [];

  constructor(
    readonly id: string,
    readonly size: number,
    run: Run,
    private readonly census: Census,
  ) {
    this.#hosts = new Hosts(run.settings.out, id, Date.now());
    this.#host = jobIdentity(run.env).host ?? hostname();
  }

  get #joined(): Joined[] {
    return [...this.census.joined.values()].filter(({ member }) => member.job === this.id);
  }

  get timeout(): number {
    return Math.min(DEFAULT_TIMEOUT_SECONDS, ...this.#joined.flatMap(({ member }) => member.timeout ?? []));
  }

  get hasTimedOut(): boolean {
    return this.#timedOutAt !== undefined;
  }

  /** By another job, or by a new start of this one. */
  get isReplaced(): boolean {
    return this.#joined.length === 0 || this.#joined.some(({ time }) => time > (this.#timedOutAt ?? time));
  }

  get spansHosts(): boolean {
    return this.#joined.length < this.size;
  }

  get isAsked(): boolean {
    return this.notices.some(({ state }) => state !== "answering");
  }

  get hasTimedOutElsewhere(): boolean {
    return this.notices.some(({ state }) => state === "timed-out");
  }

  listen(): void {
    this.notices = this.spansHosts ? this.#hosts.read() : [];
  }

  /** Native stacks are taken only as they are needed: first of sleeping threads, and if a rank waits, of all. */
  view(all: ProcessStacks[], longSeconds: number): JobView {
    const members = all.filter(({ member }) => member?.job === this.id);
    for (const process of members) this.census.addNative(process, mayBeInCollective);
    const alive = new Set(members.map(({ member }) => member?.rank));
    const exited = this.#joined.flatMap(({ member: { rank } }) => (alive.has(rank) ? [] : rank));
    const gone = { ranks: exited, hasExited: true, host: this.#host, waited: 0, still: 0 };
    const others = [...(exited.length > 0 ? [gone] : []), ...this.notices.flatMap(({ groups }) => groups)];
    const view = (): JobView => {
      const own = ranksIn(all, this.id, this.#host);
      return { own, others, standstill: standstillOf(withOthers(own, others), this.size) };
    };
    const first = view();
    // With a GPU, a rank that sleeps in backward has its wait on a thread that runs no Python.
    const mayWait = ({ place }: Rank) => place && isInBackward(place.thread) && place.thread.asleep >= longSeconds;
    const isLong = (first.standstill?.waited ?? 0) >= longSeconds;
    if (!isLong && !this.isAsked && !first.own.some(mayWait)) return first;
    for (const process of members) this.census.addNative(process);
    return view();
  }

  /** Tells the other hosts of our ranks, if one waits or they have asked. */
  tell({ own, others }: JobView, longSeconds: number, lastsSeconds: number): void {
    const isWaiting = own.some(({ call, waited }) => call && waited >= longSeconds);
    if (!this.spansHosts || !(isWaiting || this.isAsked)) {
      this.#hosts.withdraw();
      return;
    }
    const exited = others.filter(({ hasExited, host }) => hasExited && host === this.#host);
    this.#hosts.write(isWaiting ? "waiting" : "answering", [...intoGroups(own), ...exited], lastsSeconds);
  }

  /** Its notice stays after this run has ended, for hosts that look later. */
  noteTimeout({ own }: JobView): void {
    if (this.spansHosts) this.#hosts.write("timed-out", intoGroups(own), 0);
    this.#timedOutAt = Date.now();
  }

  leave(): void {
    if (!this.hasTimedOut) this.#hosts.withdraw();
  }
}
