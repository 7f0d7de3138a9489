import type { Platform } from "../../platform/platform.js";

export const ascend: Platform = {
  name: "ascend",
  logRules: async () => (await import("./log-rules/index.js")).logRules,
  reader: async () => (await import("./reader.js")).reader,
  capture: async () => (await import("./capture/setup.js")).setUpCapture,
  health: async () => (await import("./health/health.js")).ascendHealth,
};
