/** Takes the records that probe/python/faultscene_probe/outbox.py posts, and starts a scene for one. */
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { listFolder, tryReadText } from "../../host/files.js";
import { Count, type Vendor } from "../../model/common.js";
import { factsOf } from "../../model/facts.js";
import type { Run } from "../../platform/capture.js";
import type { SceneWriter } from "../../scene/writer.js";
import { IDENTITY_VARIABLES, rankInGroup } from "../distributed/identity.js";

export const RECORD_FILE = "record.json";

export const Sender = v.object({
  pid: Count,
  variables: v.record(v.string(), v.string()),
  processGroup: v.optional(v.object({ rank: Count, size: Count })),
  versions: v.object({ python: v.string(), torch: v.string() }),
});
type Sender = v.InferOutput<typeof Sender>;

/** PyTorch for ROCm calls its devices "cuda" too. */
export function vendorOf(deviceType: string | undefined, { versions }: Sender): Vendor {
  if (deviceType === "npu") return "ascend";
  return deviceType !== "cuda" ? "none" : /rocm/.test(versions.torch) ? "amd" : "nvidia";
}

export class Outbox {
  readonly #folder: string;

  constructor(
    private readonly run: Run,
    name: string,
  ) {
    this.#folder = join(run.workFolder, name);
    mkdirSync(this.#folder, { recursive: true });
  }

  /** The value of the probe's variable. */
  settings(more: object = {}): string {
    return JSON.stringify({ folder: this.#folder, identityVariables: IDENTITY_VARIABLES, ...more });
  }

  /** The folders of the records in these states, oldest first. */
  posted(...states: string[]): string[] {
    return listFolder(this.#folder)
      .filter((name) => states.some((state) => name.endsWith(`.${state}`)))
      .map((name) => join(this.#folder, name));
  }

  notes(): string[] {
    return [...new Set(this.posted("note").flatMap((path) => tryReadText(path) ?? []))];
  }

  discard(folder: string): void {
    rmSync(folder, { recursive: true, force: true });
  }

  startScene(sender: Sender, vendor: Vendor, label: string): SceneWriter {
    const process = { pid: sender.pid, ...rankInGroup(sender) };
    const scene = this.run.startScene({ vendor, label, process, env: { ...this.run.env, ...sender.variables } });
    scene.update({ environment: [...scene.manifest.environment, ...factsOf(sender.versions)] });
    return scene;
  }
}
