/** Sorts the lines of a job's logs into processes. One process writes several files, and hosts reuse process ids. */
import { posix } from "node:path";
import type { ByteSource } from "../../../formats/bytes.js";
import { evidenceOf } from "../../../logs/describe.js";
import type { Evidence } from "../../../model/report.js";
import { groupBy, sole } from "../../../util/lists.js";
import { messagesAt } from "../dump/plog/message.js";
import { linesWith } from "../dump/plog/read.js";
import {
  FOLLOWING_LINES,
  IDENTITY_TRIGGERS,
  type Identity,
  identityIn,
  type LoggedWait,
  WAIT_TRIGGERS,
  waitIn,
} from "./lines.js";

export interface TimedWait extends LoggedWait {
  evidence: Evidence;
  time?: string;
}

export interface HcclProcess
  extends Pick<Identity, "server" | "device" | "logicalDevice" | "address" | "innerAddress"> {
  pid?: number;
  /** The folder that holds its `run` and `debug`, or else its one file. */
  folder: string;
  /** Its rank in each communicator. */
  ranks: Map<string, { rank: number; size?: number }>;
  waits: TimedWait[];
  /** Of its first and last lines that were read. */
  times: string[];
}

const PLOG = /(?:^|\/)(?:(?:run|debug)\/(?:plog|device-\d+)\/)?(?:plog|device)-(\d{1,10})_\d+\.log(?:\.\w+)?$/;
/** A process that waits on many streams logs each. */
const MAX_WAITS = 64;

/** The folder of a plog's process, and its id. */
export function plogAt(path: string): { folder: string; pid?: number } {
  const match = PLOG.exec(path.replaceAll("\\", "/"));
  if (!match) return { folder: path };
  return { folder: path.slice(0, match.index), pid: Number(match[1]) };
}

export function readProcesses(sources: ByteSource[]): HcclProcess[] {
  const pieces = new Map<string, HcclProcess>();
  const files = new Map<string, Set<HcclProcess>>();
  linesWith([...IDENTITY_TRIGGERS, ...WAIT_TRIGGERS], sources, ({ name }, { line, around }) => {
    const [plog, [message]] = [plogAt(name), messagesAt(line)];
    const pid = message?.pid ?? plog.pid;
    const key = JSON.stringify([name, pid, line.process?.host]);
    const process: HcclProcess = pieces.get(key) ?? {
      pid,
      folder: plog.folder,
      ranks: new Map(),
      waits: [],
      times: [],
    };
    pieces.set(key, process);
    files.set(name, (files.get(name) ?? new Set<HcclProcess>()).add(process));
    const time = message?.time ?? line.time;
    if (time) process.times = [process.times[0] ?? time, time];
    const following = () =>
      around("after", FOLLOWING_LINES).flatMap((next) => (messagesAt(next)[0]?.pid === message?.pid ? next.text : []));
    const wait = process.waits.length < MAX_WAITS ? waitIn(line, following) : undefined;
    if (wait) process.waits.push({ ...wait, time, evidence: evidenceOf(name, { ...line, text: message?.text ?? "" }) });
    // A link's own address may be the one inside the host, so it only helps to find the process.
    learn(process, wait ? { ...wait.self, address: undefined } : (identityIn(line.text) ?? {}));
  });
  // A device's log is named for the host's process, though its lines have the id of the device's own.
  for (const [name, [only, other]] of files) if (only && !other) only.pid = plogAt(name).pid ?? only.pid;
  const processes = [...groupBy([...pieces.values()], ({ folder, pid }) => `${pid} ${folder}`).values()].flatMap(join);
  for (const alike of groupBy(processes, ({ folder }) => folder).values()) {
    const server = sole([...new Set(alike.flatMap(({ server }) => server ?? []))]);
    for (const process of alike) process.server ??= server;
  }
  return withoutEchoes(processes);
}

function learn(process: HcclProcess, { rank, communicator, size, ...rest }: Identity): void {
  const known = Object.entries(rest).filter(([key]) => process[key as keyof HcclProcess] === undefined);
  Object.assign(process, Object.fromEntries(known));
  if (communicator !== undefined && rank !== undefined && !process.ranks.has(communicator)) {
    process.ranks.set(communicator, { rank, size });
  }
}

function absorb(process: HcclProcess, { ranks, waits, times, ...rest }: HcclProcess): void {
  learn(process, rest);
  for (const [communicator, place] of ranks) learn(process, { communicator, ...place });
  process.waits.push(...waits);
  process.times = [...process.times, ...times].sort();
}

/** The files of one id in one folder. Where hosts share the folder, a file that names no host must say whose it is. */
function join(pieces: HcclProcess[]): HcclProcess[] {
  const whole: HcclProcess[] = [];
  for (const piece of pieces.toSorted((a, b) => Number(!a.server) - Number(!b.server))) {
    const candidates = whole.filter(({ server }) => !piece.server || server === piece.server);
    const isSelf = ({ address, ranks }: HcclProcess) =>
      piece.waits.some(({ self }) =>
        self.address ? self.address === address : ranks.get(self.communicator ?? "")?.rank === (self.rank ?? -1),
      );
    const owner = sole(candidates) ?? sole(candidates.filter(isSelf));
    if (owner) absorb(owner, piece);
    else whole.push(piece);
  }
  return whole;
}

/** A job's output repeats what its plogs say, with nothing but the process id. */
function withoutEchoes(processes: HcclProcess[]): HcclProcess[] {
  const isPlaced = ({ server, device, ranks }: HcclProcess) => !!server || device !== undefined || ranks.size > 0;
  const placed = groupBy(processes.filter(isPlaced), ({ pid }) => pid?.toString());
  return processes.filter((process) => {
    const isEcho = !isPlaced(process) && process.waits.every(({ evidence }) => evidence.file === process.folder);
    const owner = isEcho ? sole(placed.get(String(process.pid)) ?? []) : undefined;
    if (owner) absorb(owner, process);
    return !owner;
  });
}

const HOST_FOLDER = /.*(?:^|\/)((?:worker|node|host|master|server)[-_]?\d[\w-]*)(?:\/|$)/i;

/**
 * The hosts' names by their addresses, where logs were gathered into a folder for each. ModelArts names its one host
 * in a folder beside the plogs.
 */
export function hostNames(processes: HcclProcess[], paths: string[]): Map<string, string> {
  const checks = groupBy(paths, (path) => /^(.*)environment_check\/[^/]+\//.exec(path)?.[1]);
  const nameOf = ({ folder }: HcclProcess) => {
    const beside = checks.get(/^(.*)process_log\b/.exec(folder)?.[1] ?? "\0") ?? [];
    return HOST_FOLDER.exec(sole([...new Set(beside.map((path) => posix.dirname(path)))]) ?? folder)?.[1];
  };
  const named = [...groupBy(processes, nameOf)].flatMap(([name, own]): [string, string][] => {
    const server = sole([...new Set(own.flatMap(({ server }) => server ?? []))]);
    return server ? [[server, name]] : [];
  });
  return new Map(named);
}
