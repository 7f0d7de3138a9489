import type { Platform } from "../../platform/platform.js";

export const nan: Platform = {
  name: "NaN",
  reader: async () => (await import("./nan/reader.js")).reader,
  capture: async () => async (run) => (run.settings.nan ? (await import("./nan/capture.js")).armNan(run) : undefined),
};

export const memory: Platform = {
  name: "out-of-memory",
  reader: async () => (await import("./memory/reader.js")).reader,
  capture: async () => (await import("./memory/capture.js")).armMemory,
};
