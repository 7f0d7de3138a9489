import type { Platform } from "../platform/platform.js";

export const compilers: Platform = {
  name: "compilers",
  logRules: async () => (await import("./log-rules/index.js")).compilerRules,
  reader: async () => (await import("./reader.js")).compilerReader,
  capture: async () => (await import("./capture/setup.js")).setUpCapture,
};
