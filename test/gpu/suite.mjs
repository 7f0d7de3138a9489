/**
 * Tests the `faultscene` on the PATH on a real NVIDIA GPU: `node test/gpu/suite.mjs [PATTERN]`. It needs no package but
 * that one. The fault programs need nvcc, PyTorch, Triton, CuPy and JAX, and some replays need compute-sanitizer.
 * "unchanged" takes eight minutes with FAULTSCENE_TEST_REPLAYED=1, which replays only one of each case's 20 faults.
 */
import { spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { describe, it } from "node:test";

if (spawnSync("nvidia-smi", ["--list-gpus"]).status !== 0) {
  console.log("skipped: the GPU suite (needs an NVIDIA GPU)");
  process.exit(0);
}

const { WORK } = await import("./harness.mjs");
const { reports, scores } = await import("./reports.mjs");
const { captures } = await import("./captures.mjs");
const { replays } = await import("./replays.mjs");
const { fullGpu } = await import("./full-gpu.mjs");
const { raises, unchanged } = await import("./raises.mjs");
const { floods, launches } = await import("./launches.mjs");
const { launchRecord } = await import("./launch-record.mjs");
const { fullUnderGuards, healthy, misses, overruns } = await import("./guards.mjs");
const wanted = new RegExp(process.argv[2] ?? "");

function group(title, concurrency, tests) {
  describe(title, { concurrency }, () => {
    for (const [name, body] of tests) if (wanted.test(`${title}: ${name}`)) it(name, body);
  });
}

console.log(`Scenes and output are kept in ${WORK}`);
group("sharing the GPU", availableParallelism(), [...reports, ...captures, ...replays, ...launches, ...scores]);
group("under PyTorch", availableParallelism(), raises);
group("the program is unchanged", 4, unchanged);
group("guards find", 2, [...overruns, ...misses]);
group("guards leave alone", availableParallelism(), healthy);
group("alone on the GPU", 1, [...launchRecord, ...floods, ...fullGpu, ...fullUnderGuards]);
