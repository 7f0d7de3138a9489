/** Times whole commands, and their peak memory, for the benchmarks. */
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export const FAULTSCENE = process.env.FAULTSCENE ?? fileURLToPath(new URL("../bin/faultscene", import.meta.url));

export interface Measurement {
  seconds: number;
  cpuSeconds: number;
  peakMegabytes: number;
}

// Node.js cannot read a child's resource usage, and GNU time is not on every machine.
const TIMER = `
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
while child.stdout.read(1 << 16): pass
usage = os.wait4(child.pid, 0)[2]
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)`;

export function measure(command: string[], env: NodeJS.ProcessEnv = process.env): Measurement {
  const done = spawnSync("python3", ["-c", TIMER, ...command], { encoding: "utf8", env });
  if (done.status !== 0) throw new Error(`could not time ${command[0]}: ${done.stderr}`);
  const [seconds = 0, cpuSeconds = 0, peakMegabytes = 0] = done.stdout.split(" ").map(Number);
  return { seconds, cpuSeconds, peakMegabytes };
}

export function median(values: number[]): number {
  return [...values].sort((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

/** Runs the commands in turn, so that drift hits all alike. Gives each one's median time and highest memory. */
export function race<Name extends string>(commands: Record<Name, string[]>, rounds: number): Record<Name, Measurement> {
  const entries = Object.entries<string[]>(commands).map(([name, command]) => ({
    name,
    command,
    runs: [] as Measurement[],
  }));
  for (let round = 0; round < rounds; round++) {
    for (const { command, runs } of entries) runs.push(measure(command));
  }
  const summarise = (runs: Measurement[]): Measurement => ({
    seconds: median(runs.map((run) => run.seconds)),
    cpuSeconds: median(runs.map((run) => run.cpuSeconds)),
    peakMegabytes: Math.max(...runs.map((run) => run.peakMegabytes)),
  });
  return Object.fromEntries(entries.map(({ name, runs }) => [name, summarise(runs)])) as Record<Name, Measurement>;
}
