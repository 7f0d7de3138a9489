import type { Platform } from "../../platform/platform.js";

export const triton: Platform = {
  name: "triton",
  reader: async () => (await import("./reader.js")).reader,
  capture: async () => async (run) => {
    const { checkTriton, saveLaunches, saveOutputs, interpret, target, debug } = run.settings;
    if (!(checkTriton || saveLaunches || saveOutputs || interpret || target || debug)) return undefined;
    return (await import("./setup.js")).armTriton(run);
  },
};
