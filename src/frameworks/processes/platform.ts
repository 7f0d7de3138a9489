import type { Platform } from "../../platform/platform.js";

/** Stuck jobs and crashes on the host, from the stacks of live processes. */
export const processes: Platform = {
  name: "stacks",
  reader: async () => (await import("./reader.js")).stacksReader,
  capture: async () => (await import("./setup.js")).setUpCapture,
};
