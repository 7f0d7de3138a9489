/**
 * What `run --guard` costs a training step, beside compute-sanitizer, which needs PyTorch's pool off to see the same.
 * The processes take turns. Memory is the most that the allocator held of the device, guards' pages included.
 */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { startOnGpu } from "./gpu/setup.js";
import { FAULTSCENE, median } from "./measure.js";

const [ROUNDS, STEPS] = [5, 4];
const PROGRAM = ["python3", "-W", "ignore", fileURLToPath(new URL("gpu/guarded-steps.py", import.meta.url))];

function start(...prefix: string[]) {
  const child = spawn("env", [...prefix, ...PROGRAM], { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const train = async (model: string, steps: number): Promise<{ seconds: number[]; bytes: number }> => {
    child.stdin.write(`${model} ${steps}\n`);
    for (;;) {
      const { done, value } = await lines.next();
      if (done) throw new Error("a workload ended early");
      if (value.startsWith("{")) return JSON.parse(value);
    }
  };
  return { train, end: () => child.stdin.end() };
}

const ways = [start(), start(FAULTSCENE, "run", "--guard", "--out", startOnGpu(), "--")];
const sanitizer = start("PYTORCH_NO_CUDA_MEMORY_CACHING=1", "compute-sanitizer");
const milliseconds = (seconds: number): string => `${(1e3 * seconds).toFixed(1)} ms`;

console.log("| | Plain | `--guard` | Time | Memory |\n|---|---|---|---|---|");
for (const model of ["Llama", "ResNet-50", "ViT-B/16"]) {
  await Promise.all(ways.map(({ train }) => train(model, 3)));
  const results = ways.map(() => ({ seconds: [] as number[], bytes: 0 }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [at, { train }] of ways.entries()) {
      const { seconds, bytes } = await train(model, STEPS);
      results[at] = { seconds: [...(results[at]?.seconds ?? []), ...seconds], bytes };
    }
  }
  const [plain, ours] = results.map(({ seconds, bytes }) => ({ time: median(seconds), bytes }));
  if (!plain || !ours) continue;
  const cells = [plain, ours].map(({ time, bytes }) => `${milliseconds(time)}, ${(bytes / 1e9).toFixed(1)} GB`);
  const ratios = [ours.time / plain.time, ours.bytes / plain.bytes].map((ratio) => `${ratio.toFixed(2)}×`);
  console.log(`| ${[model, ...cells, ...ratios].join(" | ")} |`);
}
for (const { end } of ways) end();
const { seconds } = await sanitizer.train("Llama", 2);
console.log(`\nLlama under compute-sanitizer: ${milliseconds(seconds.at(-1) ?? 0)}`);
sanitizer.end();
