import { spawnSync } from "node:child_process";
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { BIN, ROOT, scratch } from "../support/cli.js";
import { describeWith, tool } from "../support/needs.js";

const TIMEOUT_MS = 1_800_000;
const gpu = spawnSync("nvidia-smi", ["--list-gpus"]).status === 0 ? "yes" : undefined;
const frameworks =
  gpu && spawnSync("python3", ["-c", "import torch, triton, cupy, jax"]).status === 0 ? "yes" : undefined;

describeWith(
  { "an NVIDIA GPU": gpu, nvcc: tool("nvcc"), "PyTorch, Triton, CuPy and JAX": frameworks },
  "the GPU suite",
  () => {
    test("passes", { timeout: TIMEOUT_MS }, () => {
      const env = { ...process.env, PATH: dirname(BIN) + delimiter + process.env.PATH, FAULTSCENE_TEST_OUT: scratch() };
      const done = spawnSync(process.execPath, [join(ROOT, "test/gpu/suite.mjs")], { env, encoding: "utf8" });
      expect(done.status, done.stdout).toBe(0);
    });
  },
);
