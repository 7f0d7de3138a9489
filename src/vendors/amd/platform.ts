import type { Platform } from "../../platform/platform.js";

export const amd: Platform = {
  name: "amd",
  logRules: async () => (await import("./log-rules/index.js")).amdRules,
  reader: async () => (await import("./reader.js")).amdReader,
  capture: async () => (await import("./capture/setup.js")).setUpCapture,
  health: async () => (await import("./health/health.js")).amdHealth,
};
