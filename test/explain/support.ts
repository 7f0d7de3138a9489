import { claimFolder, type SceneHeader, SceneWriter } from "../../src/scene/writer.js";

/** A scene that holds only a program's output. */
export function sceneOf(parent: string, log: string, header: Partial<SceneHeader> = {}): SceneWriter {
  const defaults: SceneHeader = { vendor: "nvidia", level: "norm", command: ["python"], process: {}, complete: true };
  const scene = new SceneWriter(claimFolder(parent, "scene"), { ...defaults, ...header });
  scene.write({ path: "output.log", role: "log", share: "data" }, log);
  return scene;
}
