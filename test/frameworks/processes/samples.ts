/** Made-up stacks. A frame is "FILE FUNCTION LINE". */
import { type ProcessStacks, stacksText, type Thread } from "../../../src/frameworks/processes/stacks/file.js";

const collective = (name: string, line: number) => [
  `/site-packages/torch/distributed/distributed_c10d.py ${name} 1`,
  `/app/train.py step ${line}`,
];
export const [ALL_REDUCE, BROADCAST, BARRIER] = [
  collective("all_reduce", 5),
  collective("broadcast", 6),
  collective("barrier", 7),
];
export const QUEUE = ["/lib/python3.12/threading.py wait 1", "/lib/python3.12/queue.py get 1", "/app/train.py step 3"];

export function threadAt(id: number, stack: string[], more: Partial<Thread> = {}): Thread {
  const python = stack
    .map((text) => text.split(" "))
    .map(([file, name, line]) => ({ file, function: name, line: Number(line) }));
  return { id, name: "python", python, native: [], asleep: 30, inPlace: 30, inFunction: 30, ...more };
}

export const processOf = (pid: number, threads: Thread[]): ProcessStacks => ({
  pid,
  parent: 0,
  name: "python",
  threads,
});

export function rankAt(rank: number, stack: string[], more?: Partial<Thread>): ProcessStacks {
  const pid = 100 + rank;
  const member = { rank, size: 2, job: "job", thread: pid, groups: 1, usesDevice: false };
  return { ...processOf(pid, [threadAt(pid, stack, more)]), member };
}

export const stacksOf = (processes: ProcessStacks[], size: number): string =>
  stacksText({ trigger: "timeout", time: "2026-01-01T00:00:00.000Z", job: { job: "job", size }, processes });
