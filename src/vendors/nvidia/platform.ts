import type { Platform } from "../../platform/platform.js";

export const nvidia: Platform = {
  name: "nvidia",
  logRules: async () => (await import("./log-rules/index.js")).nvidiaRules,
  reader: async () => (await import("./reader.js")).nvidiaReader,
  capture: async () => (await import("./capture/setup.js")).setUpCapture,
  health: async () => (await import("./health/health.js")).nvidiaHealth,
};
