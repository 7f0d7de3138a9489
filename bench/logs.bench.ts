/** `explain` on a 1 GB log of 64 ranks, beside `grep -cE` with the same trigger words; and on hostile inputs. */
import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { loadScanner } from "../src/inputs/loaded.js";
import { FAULTSCENE, type Measurement, measure, race } from "./measure.js";
import { scratch } from "./scratch.js";

const LOG_BYTES = Number(process.env.LOG_MEGABYTES ?? 1000) * 1e6;
const RANKS = 64;
const ASSERT =
  "Indexing.cu:1308: indexSelectLargeIndex: block: [7,0,0], thread: [THREAD,0,0] Assertion `srcIndex < srcSelectDimSize` failed.";
const TIMEOUT =
  "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=88, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600031 milliseconds before timing out.";

/** What healthy jobs print, with the words that errors have too: CUDA, NCCL, memory, failed, error. */
function healthyLine(step: number, colour: boolean): string {
  const rank = step % RANKS;
  const value = (Math.sin(step) + 2).toFixed(4);
  const worker = colour
    ? `\x1b[1;36m(Worker_TP${rank} pid=${4000 + rank})\x1b[0;0m`
    : `(Worker_TP${rank} pid=${4000 + rank})`;
  const lines = [
    `[rank${rank}]: step ${step} | loss ${value} | grad norm ${value} | lr 3.0e-04 | ${1843 + rank} tokens/s | CUDA memory allocated: 61.2 GiB`,
    `${worker} INFO 12-25 06:18:44 [loggers.py:123] Avg generation throughput: ${value} tokens/s, Running: 3 reqs, GPU KV cache usage: 4.8%`,
    `node${rank >> 3}:${4000 + rank}:${5000 + rank} [${rank & 7}] NCCL INFO AllReduce: opCount ${step.toString(16)} sendbuff 0x7f3a40000000 count 1048576 datatype 9 op 0`,
    `INFO:     10.0.0.${rank}:${30000 + (step % 9999)} - "POST /v1/chat/completions HTTP/1.1" 200 OK`,
    `2026-12-25 06:18:44,${step % 1000} - data - WARNING - sample ${step} failed the length check and was skipped; error rate ${value}%`,
  ];
  return `${lines[step % lines.length]}\n`;
}

function writeJobLog(path: string, colour: boolean): void {
  const block = Array.from({ length: 50_000 }, (_, step) => healthyLine(step, colour)).join("");
  writeFileSync(path, "");
  for (let size = 0; size < LOG_BYTES; size += block.length) appendFileSync(path, block);
  const asserts = Array.from({ length: 20_000 }, (_, thread) => ASSERT.replace("THREAD", String(thread % 128)));
  const peers = Array.from({ length: RANKS }, (_, rank) =>
    rank === 37
      ? "[rank37]: RuntimeError: CUDA error: device-side assert triggered"
      : `[rank${rank}]:[E1225 06:28:44.1 ProcessGroupNCCL.cpp:629] ${TIMEOUT}`,
  );
  appendFileSync(path, [...asserts, ...peers, ""].join("\n"));
}

/** What a job prints as it fails again and again: tracebacks, asserts, timeouts and NCCL's warnings. */
function errorLines(step: number): string[] {
  const rank = step % RANKS;
  const traceback = (error: string) => [
    "Traceback (most recent call last):",
    `  File "/srv/train.py", line ${40 + (step % 7)}, in step`,
    "    loss = model(batch)",
    error,
  ];
  const forms = [
    traceback(`ValueError: sample ${step} has ${step % 4096} tokens`),
    traceback(`torch.OutOfMemoryError: CUDA out of memory. Tried to allocate ${step % 900}.00 MiB. GPU ${rank & 7}`),
    traceback("RuntimeError: CUDA error: device-side assert triggered"),
    [ASSERT.replace("THREAD", String(step % 128))],
    [`[E1225 06:28:44.${step} ProcessGroupNCCL.cpp:629] ${TIMEOUT}`],
    [
      `node${rank >> 3}:${4000 + rank}:5000 [${rank & 7}] socket.cc:49 NCCL WARN Connection closed by remote peer <${step}>`,
    ],
    [`ERROR 12-25 06:18:44 [serving.py:88] request ${step.toString(16)} failed: error code ${step % 3}`],
  ];
  return (forms[step % forms.length] ?? []).map((line) => `[rank${rank}]: ${line}\n`);
}

/** One in `every` of the job's steps is an error. */
function writeDenseLog(path: string, every: number): void {
  const lines = (step: number) => (step % every === 0 ? errorLines(step / every) : healthyLine(step, false));
  const block = Array.from({ length: 50_000 }, (_, step) => lines(step))
    .flat()
    .join("");
  writeFileSync(path, "");
  for (let size = 0; size < LOG_BYTES; size += block.length) appendFileSync(path, block);
}

function checkAnswer(log: string): void {
  const { findings } = JSON.parse(spawnSync(FAULTSCENE, ["explain", "--json", log], { encoding: "utf8" }).stdout);
  if (findings.length !== 1 || findings[0].process.rank !== 37) throw new Error("explain did not name rank 37 alone");
}

function row(name: string, { seconds, cpuSeconds, peakMegabytes }: Measurement): void {
  console.log(`| ${name} | ${seconds.toFixed(2)} | ${cpuSeconds.toFixed(2)} | ${peakMegabytes.toFixed(0)} |`);
}

const folder = scratch();
const triggers = new Set((await loadScanner()).rules.flatMap((rule) => rule.triggers));
const words = [...triggers].map((word) => word.replace(/[\\^$.*+?()[{|]/g, "\\$&")).join("|");
const input = join(folder, "input");
console.log(`${triggers.size} trigger words\n\n| Command | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|`);
function beside(log: string): void {
  const grep = ["env", "LC_ALL=C", "grep", "-cE", "-e", words, input];
  const result = race({ grep, explain: [FAULTSCENE, "explain", input] }, 3);
  for (const [name, measurement] of Object.entries(result)) row(`${name}, ${log}`, measurement);
}
for (const colour of [false, true]) {
  writeJobLog(input, colour);
  checkAnswer(input);
  beside(colour ? "coloured log" : "plain log");
}
for (const every of [10, 1]) {
  writeDenseLog(input, every);
  beside(every === 1 ? "errors alone" : `an error in every ${every} steps`);
}
const member = gzipSync(Buffer.alloc(100e6));
const hostile = {
  "one line of 100 MB": () => `${"loss 0.25 ".repeat(10e6)}CUDA error: misaligned address`,
  "100 MB of random bytes": () => randomBytes(100e6),
  "gzip bomb of 100 GB": () => Buffer.concat(Array(1000).fill(member)),
};
for (const [name, content] of Object.entries(hostile)) {
  writeFileSync(input, content());
  row(`explain, ${name}`, measure([FAULTSCENE, "explain", input]));
}
