/** Starts and completes the scenes of one run. */
import { hostname } from "node:os";
import { basename } from "node:path";
import { IDENTITY_VARIABLES, jobIdentity } from "../frameworks/jobs/identity.js";
import type { Inventory } from "../model/doctor.js";
import type { Exit } from "../model/manifest.js";
import type { Finding, Report } from "../model/report.js";
import type { Run, SceneRequest } from "../platform/recorder.js";
import { openScene } from "../scene/open.js";
import { sealScene } from "../scene/trust.js";
import { allowedVariables } from "../scene/variables.js";
import { claimFolder, SceneWriter } from "../scene/writer.js";
import { lastLines } from "./output.js";

export interface SavedScene {
  folder: string;
  bytes: number;
  report: Report;
}

const INVENTORY_MS = 1500;
/** The log leaves the rest of the budget to cores and buffers. */
const LOG_SHARE_OF_BUDGET = 1 / 8;
const MIN_LOG_BYTES = 64 << 10;

function folderName(label: string, rank: number | undefined, now: Date): string {
  const local = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString();
  const stamp = local.slice(0, 16).replace(/[-:]/g, "").replace("T", "-");
  const name = label.replace(/<.*/s, "").replace(/^.*::/s, "").replace(/\W+/g, "_").slice(0, 48) || "fault";
  return [name, rank === undefined ? [] : `rank${rank}`, stamp].flat().join("-");
}

export class Scenes {
  /** The program's status, once it has ended. */
  exit?: Exit;
  /** Set when a platform asked for more of the output than usual. */
  keepsAllOutput = false;
  #inventory?: Promise<Inventory>;

  constructor(
    private readonly run: Run,
    /** Scenes go in the first of these that can be written to. */
    private readonly parents: string[],
  ) {}

  start({ vendor, label, process, env = this.run.env }: SceneRequest): SceneWriter {
    const { command, cwd, settings } = this.run;
    const identity = { host: hostname(), ...jobIdentity(env), ...process };
    const header = {
      vendor,
      level: settings.level,
      command,
      cwd,
      process: identity,
      test: env.PYTEST_CURRENT_TEST?.replace(/ \(\w+\)$/, ""),
      variables: allowedVariables(env, IDENTITY_VARIABLES),
    };
    const scene = this.#create(
      folderName(label, identity.rank, new Date()),
      (folder) => new SceneWriter(folder, header),
    );
    sealScene(scene.folder, scene.manifest.created);
    this.#saveOutput(scene);
    this.#inventory ??= import("../doctor/inventory.js").then(({ takeInventory }) =>
      takeInventory({ timeoutMs: INVENTORY_MS, env: this.run.env }),
    );
    return scene;
  }

  async finish(scene: SceneWriter): Promise<SavedScene> {
    const { explain } = await import("../explain/explain.js");
    await this.#saveInventory(scene);
    this.#saveOutput(scene);
    scene.update({ complete: true, exit: this.exit });
    const report = await explain([scene.folder], { localSources: false });
    const [first] = report.findings;
    if (first) {
      const { category, signature, summary, kernel, process: { stack: _, ...process } = {} } = first;
      scene.update({
        verdict: { category, signature, summary, kernel: kernel?.name },
        process: { ...process, ...scene.manifest.process },
      });
      await this.#saveSources(scene, report.findings);
    }
    return { folder: scene.folder, bytes: scene.bytes, report };
  }

  /** Only the findings say which source files matter. */
  async #saveSources(scene: SceneWriter, findings: Finding[]): Promise<void> {
    const { addSources, sourceFilesOf } = await import("../explain/sources.js");
    const paths = new Set(findings.flatMap((finding) => sourceFilesOf(finding, this.run)));
    for (const [at, path] of [...paths].entries()) {
      scene.copy({ path: `sources/${at}-${basename(path)}`, role: "source", share: "code" }, path);
    }
    addSources(findings, { scene: openScene(scene.folder), localSources: false });
  }

  #create(name: string, open: (folder: string) => SceneWriter): SceneWriter {
    let failure: unknown;
    for (const parent of this.parents) {
      try {
        const scene = open(claimFolder(parent, name));
        if (failure) scene.note(`The scene could not be saved in ${this.parents[0]}: ${(failure as Error).message}`);
        return scene;
      } catch (error) {
        failure ??= error;
      }
    }
    throw failure;
  }

  #saveOutput(scene: SceneWriter): void {
    const source = this.run.output();
    const output = source.read(0, source.size);
    const budget = Math.max(MIN_LOG_BYTES, this.run.settings.maxSceneBytes * LOG_SHARE_OF_BUDGET);
    if (output.length === 0) return;
    scene.write(
      { path: "output.log", role: "log", share: "data" },
      this.keepsAllOutput ? output : lastLines(output, budget),
    );
  }

  async #saveInventory(scene: SceneWriter): Promise<void> {
    const { facts = [], tools = [] } = (await this.#inventory) ?? {};
    scene.update({ environment: [...scene.manifest.environment, ...facts] });
    for (const { name, output } of tools) {
      if (output) scene.write({ path: `inventory/${name}.txt`, role: "inventory", share: "symbols" }, output);
    }
  }
}
