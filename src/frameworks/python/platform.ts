import type { Platform } from "../../platform/platform.js";

export const python: Platform = {
  name: "python",
  logRules: async () => (await import("./log-rules.js")).pythonInstallRules,
  health: async () => (await import("./health.js")).pythonHealth,
};
