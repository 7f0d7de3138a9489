import type { RunSettings } from "../platform/capture.js";

export const DEFAULT_SETTINGS: RunSettings = {
  level: "norm",
  out: "faultscene",
  onFault: "raise",
  maxSceneBytes: 256 << 20,
  maxScenes: 100,
  core: true,
  probe: true,
  buffers: true,
  debug: false,
  interpret: false,
};
