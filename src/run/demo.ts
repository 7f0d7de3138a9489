/** `run` on a kernel of our own where there is an NVIDIA GPU. Elsewhere it explains a saved scene of that kernel. */

import { cpSync } from "node:fs";
import { resolve } from "node:path";
import { explain } from "../explain/explain.js";
import { filesUnder } from "../host/files.js";
import { packagePath, selfCommand } from "../host/installation.js";
import { openScene } from "../scene/open.js";
import { sealScene } from "../scene/trust.js";
import { claimFolder } from "../scene/writer.js";
import { sumOf } from "../util/lists.js";
import { hasNvidiaDriver } from "../vendors/nvidia/capture/setup.js";
import { run } from "./run.js";
import type { SavedScene } from "./scenes.js";

export interface DemoOptions {
  out: string;
  onMessage(text: string): void;
}

async function crashLive({ out, onMessage }: DemoOptions): Promise<SavedScene | undefined> {
  if (!hasNvidiaDriver(process.env)) return undefined;
  onMessage("running a kernel that has one bad entry in its page table");
  // The PTX names its source by a relative path.
  const cwd = packagePath("assets", "demo");
  const [scene] = (await run(selfCommand("demo-program"), { cwd, out: resolve(out), onMessage })).scenes;
  // A driver that does not work leaves a scene too.
  return scene?.report.findings[0]?.category === "memory-fault" ? scene : undefined;
}

/** A copy, so that the commands which the report offers can be tried on it. */
async function recorded({ out, onMessage }: DemoOptions): Promise<SavedScene> {
  onMessage("no NVIDIA GPU can be used here, so this is the scene that the demo's kernel left on an H200");
  const folder = claimFolder(resolve(out), "read_pages-recorded");
  cpSync(packagePath("assets", "demo", "scene"), folder, { recursive: true });
  sealScene(folder, openScene(folder).manifest.created);
  const bytes = sumOf(filesUnder(folder), ({ stats }) => stats.size);
  return { folder, bytes, report: await explain([folder], { localSources: false }) };
}

export async function demo(options: DemoOptions): Promise<SavedScene> {
  return (await crashLive(options)) ?? recorded(options);
}
