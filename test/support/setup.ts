/** Runs before each test file. */
import fc from "fast-check";
import { afterAll, vi } from "vitest";
import { removeScratch } from "./cli.js";

// Seeded, so that a failure repeats. FUZZ_SEED and FUZZ_RUNS search further.
fc.configureGlobal({ seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 100) });

vi.mock = () => {
  throw new Error("test files share their modules: use vi.spyOn, which is undone after the file");
};

afterAll(() => {
  vi.unstubAllEnvs().unstubAllGlobals().useRealTimers();
  removeScratch();
});
