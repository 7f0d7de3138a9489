/** Finds the process that a wait names, by its address, its device or its rank. */
import type { WaitAmong } from "../../../correlate/waits.js";
import { groupBy, sole } from "../../../util/lists.js";
import type { LoggedWait } from "./lines.js";
import type { HcclProcess, TimedWait } from "./processes.js";

export interface HcclWait extends WaitAmong<HcclProcess> {
  logged: TimedWait;
}

/** A communicator is never this large, so a size above it is damage. */
const MAX_RANKS = 1 << 18;

export const deviceOf = ({ device, logicalDevice }: HcclProcess) => device ?? logicalDevice;
export const hostOf = ({ server, folder }: HcclProcess) => server ?? folder;

export class Peers {
  readonly #byKey = new Map<string, HcclProcess[]>();
  /** Stand-ins for those of whom there is no log. */
  readonly unheard = new Set<HcclProcess>();
  readonly #communicators = new Map<string, number | undefined>();

  constructor(readonly processes: HcclProcess[]) {
    for (const process of processes) {
      for (const [name, { size }] of process.ranks)
        this.#communicators.set(name, this.#communicators.get(name) ?? size);
      this.#index(process);
    }
  }

  /** The communicator whose ranks are the job's: the largest, unless another as large has other members. */
  world(): { name: string; size: number } | undefined {
    const size = Math.max(0, ...[...this.#communicators.values()].map((size) => size ?? 0));
    const largest = [...this.#communicators].flatMap(([name, its]) => (its === size ? name : []));
    const [name] = largest.sort((a, b) => this.#membersOf(b).length - this.#membersOf(a).length);
    const agree = ({ ranks }: HcclProcess) => ranks.has(name ?? "") || !largest.some((other) => ranks.has(other));
    return name !== undefined && this.processes.every(agree) ? { name, size } : undefined;
  }

  get hasOneCommunicator(): boolean {
    return this.#communicators.size === 1;
  }

  waits(): HcclWait[] {
    const waits: HcclWait[] = [];
    const vague = new Map<string, HcclWait>();
    for (const process of this.processes) {
      const add = (logged: TimedWait, to: HcclProcess[], doubtful = logged.doubtful): HcclWait => ({
        from: [process],
        to,
        call: logged.call,
        doubtful,
        logged,
      });
      const named = process.waits.flatMap((logged) => {
        const to = this.#awaited(process, logged).filter((peer) => peer !== process);
        return to.length > 0 ? add(logged, to) : [];
      });
      const certain = named.filter(({ doubtful }) => !doubtful);
      const seen = new Set<HcclProcess | undefined>();
      waits.push(
        ...(certain.length > 0 ? certain : named).filter(({ to: [peer] }) => !seen.has(peer) && seen.add(peer)),
      );
      const [first] = process.waits;
      if (named.length > 0 || !first) continue;
      const { communicator = "" } = first.self;
      const key = `${first.call} ${communicator}`;
      vague.get(key)?.from.push(process) ?? vague.set(key, add(first, this.#quietIn(communicator), true));
    }
    return [...waits, ...vague.values()];
  }

  #index(process: HcclProcess): void {
    const { address, innerAddress, ranks } = process;
    const keys = [
      address && `address ${address}`,
      innerAddress && `inner ${hostOf(process)} ${innerAddress}`,
      deviceOf(process) !== undefined && `device ${hostOf(process)} ${deviceOf(process)}`,
      ...[...ranks].flatMap(([name, { rank }]) => [`rank ${name} ${rank}`, `member ${name}`]),
    ];
    for (const key of keys) if (key) this.#byKey.get(key)?.push(process) ?? this.#byKey.set(key, [process]);
  }

  #membersOf(communicator: string): HcclProcess[] {
    return this.#byKey.get(`member ${communicator}`) ?? [];
  }

  /** For a timeout that names no peer: the members whose logs are here and show no wait. */
  #quietIn(communicator: string): HcclProcess[] {
    return this.#membersOf(communicator).filter((member) => member.waits.length === 0 && !this.unheard.has(member));
  }

  #awaited(process: HcclProcess, logged: TimedWait): HcclProcess[] {
    if (!logged.arrived) return logged.peer ? this.#find(process, logged.peer, logged.self.rank) : [];
    const [communicator, { size = 0 } = {}] = [...process.ranks].at(-1) ?? [];
    const arrived = new Set(process.waits.flatMap((wait) => wait.arrived ?? []));
    const missing = Array.from({ length: size > MAX_RANKS ? 0 : size }, (_, rank) => rank).filter(
      (rank) => !arrived.has(rank),
    );
    return missing.flatMap((rank) => this.#find(process, { communicator, rank }));
  }

  #find(waiter: HcclProcess, peer: NonNullable<LoggedWait["peer"]>, ownRank?: number): HcclProcess[] {
    const { address, device, rank, isOnSameHost } = peer;
    const server = isOnSameHost ? waiter.server : peer.server;
    // A link's table gives both ranks, but not the communicator.
    const withOwnRank = [...waiter.ranks].flatMap(([name, own]) => (own.rank === ownRank ? name : []));
    const communicator = peer.communicator ?? sole(withOwnRank) ?? sole([...this.#communicators.keys()]);
    const keys = [
      address && `inner ${hostOf(waiter)} ${address}`,
      address && `address ${address}`,
      device !== undefined && `device ${server ?? (isOnSameHost ? waiter.folder : "")} ${device}`,
      device !== undefined && server && `address ${server}`,
      rank !== undefined && `rank ${communicator} ${rank}`,
    ].filter((key) => typeof key === "string");
    const found = keys.map((key) => sole(this.#byKey.get(key) ?? [])).find(Boolean);
    if (found || keys.length === 0) return found ? [found] : [];
    const ranks = new Map(rank === undefined ? [] : [[communicator ?? "", { rank }]]);
    const standIn = { server, device, address, ranks, folder: isOnSameHost ? waiter.folder : "", waits: [], times: [] };
    this.unheard.add(standIn);
    this.#index(standIn);
    return [standIn];
  }
}

/** No rank waits this long for another. */
const SAME_FAILURE_MS = 2 * 3600_000;
const instant = (time: string | undefined) => Date.parse(`${time?.slice(0, 23)}Z`);

/** CANN's folder keeps the logs of every job. These are the processes that were there at the latest wait. */
export function ofLatestJob(processes: HcclProcess[]): HcclProcess[] {
  const times = processes.flatMap(({ waits }) => waits.map(({ time }) => instant(time)));
  const latest = times.filter(Number.isFinite).reduce((most, time) => Math.max(most, time), 0);
  const [start, end] = [
    ({ times }: HcclProcess) => instant(times[0]),
    ({ times }: HcclProcess) => instant(times.at(-1)),
  ];
  const onDevices = groupBy(processes, (one) =>
    deviceOf(one) === undefined ? undefined : `${hostOf(one)} ${deviceOf(one)}`,
  );
  const replaced = [...onDevices.values()].flatMap((all) => {
    const last = all.filter((one) => start(one) <= latest).sort((a, b) => start(b) - start(a))[0];
    return last ? all.filter((one) => end(one) < start(last) || start(one) > latest) : [];
  });
  const isOld = (one: HcclProcess) => one.waits.length > 0 && end(one) < latest - SAME_FAILURE_MS;
  const dropped = new Set(replaced);
  return processes.filter((one) => !dropped.has(one) && !isOld(one));
}
