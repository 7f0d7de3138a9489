import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Files share a worker and its modules: loading and warming the source anew would take longer than most tests.
    isolate: false,
    // One more than the cores, since many tests wait for a program that sleeps.
    maxWorkers: availableParallelism() + 1,
    experimental: { fsModuleCache: true },
    globalSetup: ["test/support/environment.ts"],
    setupFiles: ["test/support/setup.ts"],
    // Many tests start real compilers and programs. No test measures time.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
