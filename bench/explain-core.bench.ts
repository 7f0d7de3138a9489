/**
 * `explain` of a core, beside cuda-gdb showing its backtrace, and also its faulting instruction, as `explain` does.
 * FAULTSCENE_BENCH_CORE names cores to use, separated as in PATH. Without it, a small one from the tests is used, and
 * a sparse copy of that with 8 GiB of memory added.
 */
import { closeSync, existsSync, openSync, readFileSync, statSync, writeFileSync, writeSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { formatBytes } from "../src/util/units.js";
import { FAULTSCENE, type Measurement, race } from "./measure.js";
import { scratch } from "./scratch.js";

const ROUNDS = Number(process.env.FAULTSCENE_BENCH_ROUNDS ?? 7);
const ADDED = { type: 0x80000001, address: 0x7e0000000000n, bytes: 8 * 2 ** 30 };

function findCudaGdb(): string | undefined {
  const tools = process.env.FAULTSCENE_TEST_TOOLS ?? join(homedir(), ".cache/faultscene-tools");
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(tools, "cuda/bin")];
  return folders.map((folder) => join(folder, "cuda-gdb")).find(existsSync);
}

/** Writes the core, a hole that stands for global memory, and the section table with a row for that. */
function writeWithMemory(path: string, core: Buffer): void {
  const [tableAt, count] = [Number(core.readBigUInt64LE(40)), core.readUInt16LE(60)];
  const row = Buffer.alloc(64);
  row.writeUInt32LE(ADDED.type, 4);
  row.writeBigUInt64LE(ADDED.address, 16);
  row.writeBigUInt64LE(BigInt(core.length), 24);
  row.writeBigUInt64LE(BigInt(ADDED.bytes), 32);
  const table = Buffer.concat([core.subarray(tableAt, tableAt + 64 * count), row]);
  const front = Buffer.from(core);
  front.writeBigUInt64LE(BigInt(core.length + ADDED.bytes), 40);
  front.writeUInt16LE(count + 1, 60);
  const descriptor = openSync(path, "w");
  writeSync(descriptor, front);
  writeSync(descriptor, table, 0, table.length, core.length + ADDED.bytes);
  closeSync(descriptor);
}

function sampleCores(): string[] {
  const folder = scratch();
  const [small, large] = [join(folder, "misaligned"), join(folder, "misaligned-sparse")];
  const core = gunzipSync(readFileSync(new URL("../test/fixtures/cores/misaligned.gz", import.meta.url)));
  writeFileSync(small, core);
  writeWithMemory(large, core);
  return [small, large];
}

function cell({ seconds, cpuSeconds, peakMegabytes }: Measurement, ours?: Measurement): string {
  const ratio = ours ? `: ${(seconds / ours.seconds).toFixed(1)}× as long` : "";
  return `${seconds.toFixed(3)} s (CPU ${cpuSeconds.toFixed(3)} s), ${peakMegabytes.toFixed(0)} MB${ratio}`;
}

const cudaGdb = findCudaGdb();
if (cudaGdb) {
  // cuda-gdb disassembles with the nvdisasm on the PATH.
  process.env.PATH += delimiter + dirname(cudaGdb);
  console.log(
    "| Core | `faultscene explain` | cuda-gdb: `bt` | cuda-gdb: `bt`, `x/i $errorpc` | Node.js alone |\n|---|---|---|---|---|",
  );
  for (const core of process.env.FAULTSCENE_BENCH_CORE?.split(delimiter) ?? sampleCores()) {
    const backtrace = [cudaGdb, "-nx", "-batch", "-ex", `target cudacore ${core}`, "-ex", "bt"];
    const commands = {
      ours: [FAULTSCENE, "explain", core],
      stack: backtrace,
      instruction: [...backtrace, "-ex", "x/i $errorpc"],
      floor: [process.execPath, "-e", "0"],
    };
    const { ours, stack, instruction, floor } = race(commands, ROUNDS);
    const name = `${basename(core)}, ${formatBytes(statSync(core).size)}`;
    console.log(`| ${[name, cell(ours), cell(stack, ours), cell(instruction, ours), cell(floor)].join(" | ")} |`);
  }
} else {
  console.log("skipped: it needs cuda-gdb");
}
