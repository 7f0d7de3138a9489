/** What the benchmarks that need an NVIDIA GPU share. */
import { execFileSync, spawnSync } from "node:child_process";
import { scratch } from "../scratch.js";

/** Names the GPU and gives a scratch folder, or ends the benchmark where there is no GPU. */
export function startOnGpu(): string {
  const query = ["--query-gpu=name,driver_version", "--format=csv,noheader"];
  const { status, stdout } = spawnSync("nvidia-smi", query, { encoding: "utf8" });
  console.log(status === 0 ? stdout : "skipped: it needs an NVIDIA GPU");
  if (status !== 0) process.exit(0);
  return scratch();
}

export function nvcc(source: string, output: string, ...flags: string[]): string {
  execFileSync("nvcc", ["-arch=native", "-O2", "-lineinfo", ...flags, source, "-o", output]);
  return output;
}
