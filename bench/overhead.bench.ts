/**
 * What `run` costs a healthy program, beside CUDA_LAUNCH_BLOCKING=1 and compute-sanitizer. Every process stays alive
 * and they take turns, so that drift hits all alike. Processes differ among themselves, so the interval is over pairs.
 */
import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { nvcc, startOnGpu } from "./gpu/setup.js";
import { FAULTSCENE, median } from "./measure.js";

const PAIRS = 6;
/** Student's t at 95%, for PAIRS - 1 degrees of freedom. */
const T_95 = 2.571;
const ROUNDS = 6;
const TURN_SECONDS = { step: 0.1, smallStep: 0.1, graph: 0.15, launch: 0.03, operator: 0.04 };
type Workload = keyof typeof TURN_SECONDS;

const source = (name: string): string => fileURLToPath(new URL(`gpu/${name}`, import.meta.url));
const library = nvcc(source("launches.cu"), join(startOnGpu(), "launches.so"), "-shared", "-Xcompiler=-fPIC");

class Worker {
  readonly samples: Record<Workload, number[]> = { step: [], smallStep: [], graph: [], launch: [], operator: [] };
  readonly #process;
  readonly #lines: AsyncIterator<string>;

  constructor(...prefix: string[]) {
    const command = [...prefix, "python3", source("workloads.py"), library];
    this.#process = spawn("env", command, { stdio: ["pipe", "pipe", "inherit"] });
    this.#lines = createInterface({ input: this.#process.stdout })[Symbol.asyncIterator]();
  }

  async answer(): Promise<number[]> {
    const { done, value } = await this.#lines.next();
    if (done) throw new Error("a workload ended early");
    return value.startsWith("[") ? JSON.parse(value) : this.answer();
  }

  async takeTurn(workload: Workload): Promise<void> {
    this.#process.stdin.write(`${workload} ${TURN_SECONDS[workload]}\n`);
    this.samples[workload].push(...(await this.answer()));
  }

  end(): void {
    this.#process.stdin.end();
  }
}

const pairs = Array.from({ length: PAIRS }, () => ({ plain: new Worker(), ours: new Worker(FAULTSCENE, "run", "--") }));
const paired = pairs.flatMap(({ plain, ours }) => [plain, ours]);
const peers = [new Worker("CUDA_LAUNCH_BLOCKING=1"), new Worker("compute-sanitizer")];
await Promise.all([...paired, ...peers].map((worker) => worker.answer()));
for (let round = 0; round < ROUNDS; round++) {
  const order = round % 2 ? paired.toReversed() : paired;
  for (const workload of Object.keys(TURN_SECONDS) as Workload[]) {
    for (const worker of round === 0 ? [...order, ...peers] : order) await worker.takeTurn(workload);
  }
}
for (const worker of [...paired, ...peers]) worker.end();

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;
const p99 = (values: number[]): number => values.toSorted((a, b) => a - b)[Math.floor(values.length * 0.99)] ?? 0;
const time = (seconds: number): string =>
  seconds < 1e-4 ? `${(seconds * 1e6).toFixed(2)} µs` : `${(seconds * 1e3).toFixed(3)} ms`;

function interval(values: number[], unit: string): string {
  const centre = mean(values);
  const error = Math.sqrt(mean(values.map((value) => (value - centre) ** 2)) / (values.length - 1));
  return `${centre >= 0 ? "+" : ""}${centre.toFixed(2)} ± ${(T_95 * error).toFixed(2)}${unit}`;
}

function row(title: string, workload: Workload, statistic: (samples: number[]) => number, unit: "%" | " µs"): void {
  const of = (worker: Worker): number => statistic(worker.samples[workload]);
  const costs = pairs.map(({ plain, ours }) =>
    unit === "%" ? 100 * (of(ours) / of(plain) - 1) : 1e6 * (of(ours) - of(plain)),
  );
  const [plain, ours] = (["plain", "ours"] as const).map((side) => time(mean(pairs.map((pair) => of(pair[side])))));
  console.log(`| ${[title, plain, ours, interval(costs, unit), ...peers.map((peer) => time(of(peer)))].join(" | ")} |`);
}

console.log("| | Plain | `faultscene run` | Cost, 95% interval | `CUDA_LAUNCH_BLOCKING=1` | compute-sanitizer |");
console.log("|---|---|---|---|---|---|");
row("Transformer training step", "step", median, "%");
row("The same at batch 2, where the GPU waits for the host", "smallStep", median, "%");
row("Decode-like CUDA graph, median", "graph", median, "%");
row("Decode-like CUDA graph, p99", "graph", p99, "%");
row("One launch", "launch", median, " µs");
row("One small PyTorch operator", "operator", median, " µs");
