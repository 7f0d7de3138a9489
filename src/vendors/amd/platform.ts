import type { Platform } from "../../platform/platform.js";

export const amd: Platform = {
  name: "amd",
  health: async () => (await import("./health/health.js")).amdHealth,
};
