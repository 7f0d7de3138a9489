/**
 * `explain` of a core, beside cuda-gdb's backtrace of it.
 * FAULTSCENE_BENCH_CORE names cores to use, separated as in PATH; without it, a small one from the tests is used.
 */
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, delimiter, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { formatBytes } from "../src/model/units.js";
import { FAULTSCENE, type Measurement, race } from "./measure.js";

const ROUNDS = Number(process.env.FAULTSCENE_BENCH_ROUNDS ?? 7);

function findCudaGdb(): string | undefined {
  const tools = process.env.FAULTSCENE_TEST_TOOLS ?? join(homedir(), ".cache/faultscene-tools");
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(tools, "cuda/bin")];
  return folders.map((folder) => join(folder, "cuda-gdb")).find(existsSync);
}

function sampleCore(): string {
  const folder = mkdtempSync(join(tmpdir(), "faultscene-bench-"));
  process.once("exit", () => rmSync(folder, { recursive: true }));
  const path = join(folder, "misaligned");
  writeFileSync(path, gunzipSync(readFileSync(new URL("../test/fixtures/cores/misaligned.gz", import.meta.url))));
  return path;
}

function cell({ seconds, cpuSeconds, peakMegabytes }: Measurement): string {
  return `${seconds.toFixed(3)} s (CPU ${cpuSeconds.toFixed(3)} s), ${peakMegabytes.toFixed(0)} MB`;
}

const cudaGdb = findCudaGdb();
if (cudaGdb) {
  console.log("| Core | `faultscene explain` | `cuda-gdb -batch` | Speed-up | Node.js alone |\n|---|---|---|---|---|");
  for (const core of process.env.FAULTSCENE_BENCH_CORE?.split(delimiter) ?? [sampleCore()]) {
    const { ours, peer, floor } = race(
      {
        ours: [FAULTSCENE, "explain", core],
        peer: [cudaGdb, "-nx", "-batch", "-ex", `target cudacore ${core}`, "-ex", "bt"],
        floor: [process.execPath, "-e", "0"],
      },
      ROUNDS,
    );
    const name = `${basename(core)}, ${formatBytes(statSync(core).size)}`;
    console.log(
      `| ${[name, cell(ours), cell(peer), `${(peer.seconds / ours.seconds).toFixed(1)}×`, cell(floor)].join(" | ")} |`,
    );
  }
} else {
  console.log("skipped: it needs cuda-gdb");
}
