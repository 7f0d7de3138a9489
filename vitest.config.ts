import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/support/setup.ts"],
    // Many tests start real compilers and programs. No test measures time.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
