/** From a fault with 8 GiB allocated to the error and to a printed report, beside the plain program and the driver's default core opened in cuda-gdb. */
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { formatBytes } from "../src/util/units.js";
import { nvcc, startOnGpu } from "./gpu/setup.js";
import { FAULTSCENE, median, race } from "./measure.js";

const folder = startOnGpu();
const program = nvcc(fileURLToPath(new URL("gpu/large-fault.cu", import.meta.url)), join(folder, "large-fault"));

/** Seconds from the faulting launch. */
function fromFault(...command: string[]): { toError: number; toEnd: number; stderr: string } {
  const { stdout, stderr } = spawnSync("env", command, { encoding: "utf8" });
  const [launched = Number.NaN, failed = Number.NaN] = stdout.split("\n").map((line) => Number.parseInt(line, 10));
  return { toError: (failed - launched) / 1000, toEnd: (Date.now() - launched) / 1000, stderr };
}

const thrice = (...command: string[]) => [1, 2, 3].map(() => fromFault(...command));

/** Prints its row, and returns the time to the report. */
function row(title: string, kind: string): number {
  const plain = median(thrice(program, kind).map(({ toError }) => toError));
  const runs = thrice(FAULTSCENE, "run", "--out", folder, "--", program, kind);
  const unexplained = runs.find(({ stderr }) => !stderr.includes("because"));
  if (unexplained) throw new Error(`the report has no cause: ${unexplained.stderr}`);
  const [held, report] = [median(runs.map(({ toError }) => toError)) - plain, median(runs.map(({ toEnd }) => toEnd))];
  console.log(`| ${[title, ...[plain, held, report].map((seconds) => `${seconds.toFixed(2)} s`)].join(" | ")} |`);
  return report;
}

console.log("| | The plain program gets its error after | Held for | Report after |\n|---|---|---|---|");
const ours = row("A small kernel", "small");
row("Every multiprocessor full", "full");
row("A flood of faults", "flood");
console.log();

const core = join(folder, "default-core");
const dumping = fromFault("CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1", `CUDA_COREDUMP_FILE=${core}`, program, "small").toEnd;
const { explain, gdb } = race(
  {
    explain: [FAULTSCENE, "explain", core],
    gdb: ["cuda-gdb", "-nx", "-batch", "-ex", `target cudacore ${core}`, "-ex", "bt"],
  },
  1,
);
const peer = dumping + gdb.seconds;
const opened = ({ seconds, peakMegabytes }: typeof gdb): string =>
  `${seconds.toFixed(2)} s, ${peakMegabytes.toFixed(0)} MB`;

console.log(`| | faultscene | Default core and cuda-gdb | Speed-up |
|---|---|---|---|
| Fault to printed report | ${ours.toFixed(2)} s | ${peer.toFixed(1)} s | ${(peer / ours).toFixed(0)}× |
| Opening the default core of ${formatBytes(statSync(core).size)} | ${opened(explain)} | ${opened(gdb)} | ${(gdb.seconds / explain.seconds).toFixed(1)}× |`);
