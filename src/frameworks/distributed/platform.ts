import type { Platform } from "../../platform/platform.js";

export const jobs: Platform = {
  name: "jobs",
  logRules: async () => (await import("./log-rules/index.js")).jobRules,
  reader: async () => (await import("./flight-recorder/reader.js")).flightRecorderReader,
};
