import type { Platform } from "../platform/platform.js";

export const compilers: Platform = {
  name: "compilers",
  logRules: async () => (await import("./log-rules/index.js")).compilerRules,
};
