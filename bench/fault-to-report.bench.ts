/** From a fault with 8 GiB allocated to a printed report, beside the driver's default core opened in cuda-gdb. */
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { formatBytes } from "../src/util/units.js";
import { nvcc, startOnGpu } from "./gpu/setup.js";
import { FAULTSCENE, median, race } from "./measure.js";

const folder = startOnGpu();
const program = nvcc(fileURLToPath(new URL("gpu/large-fault.cu", import.meta.url)), join(folder, "large-fault"));

/** The program prints the time of its faulting launch. */
function secondsFromFault(...command: string[]): number {
  const { stdout, stderr, signal } = spawnSync("env", command, { encoding: "utf8" });
  if (signal !== "SIGABRT") throw new Error(`no core was taken: ${stderr}`);
  return (Date.now() - Number.parseInt(stdout, 10)) / 1000;
}

const FEW_BLOCKS = "16";
const FULL_GPU = "20000";
const watched = (blocks: string): number => secondsFromFault(FAULTSCENE, "run", "--out", folder, "--", program, blocks);
console.log(`From fault to report with every multiprocessor full: ${watched(FULL_GPU).toFixed(1)} s\n`);

const ours = median([1, 2, 3].map(() => watched(FEW_BLOCKS)));
const core = join(folder, "default-core");
const dumping = secondsFromFault(
  "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1",
  `CUDA_COREDUMP_FILE=${core}`,
  program,
  FEW_BLOCKS,
);
const { explain, gdb } = race(
  {
    explain: [FAULTSCENE, "explain", core],
    gdb: ["cuda-gdb", "-nx", "-batch", "-ex", `target cudacore ${core}`, "-ex", "bt"],
  },
  3,
);
const peer = dumping + gdb.seconds;
const opened = ({ seconds, peakMegabytes }: typeof gdb): string =>
  `${seconds.toFixed(2)} s, ${peakMegabytes.toFixed(0)} MB`;

console.log(`| | faultscene | Default core and cuda-gdb | Speed-up |
|---|---|---|---|
| Fault to printed report | ${ours.toFixed(2)} s | ${peer.toFixed(1)} s | ${(peer / ours).toFixed(0)}× |
| Opening the default core of ${formatBytes(statSync(core).size)} | ${opened(explain)} | ${opened(gdb)} | ${(gdb.seconds / explain.seconds).toFixed(1)}× |`);
