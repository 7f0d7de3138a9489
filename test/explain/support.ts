import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { claimFolder, type SceneHeader, SceneWriter } from "../../src/scene/writer.js";
import { scratch } from "../support/cli.js";

export function folderOf(files: Record<string, string | Buffer>): string {
  const folder = scratch();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** A scene that holds only a program's output. */
export function sceneOf(parent: string, log: string, header: Partial<SceneHeader> = {}): SceneWriter {
  const defaults: SceneHeader = { vendor: "nvidia", level: "norm", command: ["python"], process: {}, complete: true };
  const scene = new SceneWriter(claimFolder(parent, "scene"), { ...defaults, ...header });
  scene.write({ path: "output.log", role: "log", share: "data" }, log);
  return scene;
}
