/** Starts and completes the scenes of one run. */

import { existsSync, rmdirSync } from "node:fs";
import { hostname } from "node:os";
import { basename } from "node:path";
import { attempt } from "es-toolkit/util";
import { readAll } from "../formats/bytes.js";
import { IDENTITY_VARIABLES, jobIdentity } from "../frameworks/distributed/identity.js";
import type { Inventory } from "../model/doctor.js";
import type { Exit } from "../model/manifest.js";
import { type Finding, REPORT_SCHEMA, type Report } from "../model/report.js";
import type { Run, SceneRequest } from "../platform/capture.js";
import { openScene } from "../scene/open.js";
import { sealScene } from "../scene/trust.js";
import { allowedVariables } from "../scene/variables.js";
import type { SceneWriter } from "../scene/writer.js";
import { messageOf } from "../util/errors.js";
import { createScene, removeFolder } from "./folders.js";
import { lastLines } from "./output.js";

export interface SavedScene {
  folder: string;
  bytes: number;
  report: Report;
  /** The process that faulted shows the report itself, as pytest and Jupyter do. */
  shownByProgram?: boolean;
}

/** Tells of a fault before its scene is complete: servers kill workers 8 s into a shutdown, and saving may take longer. */
export interface EarlyNotice {
  /** The delay, from the start of the run's first scene. */
  afterMs: number;
  /** Gets what that scene shows so far, unless it is complete by then. */
  tell(finding: Finding, folder: string): void;
}

const INVENTORY_MS = 1500;
/** Scenes that come together share one. A later scene needs the devices' errors as they are by then. */
const INVENTORY_LASTS_MS = 30_000;
/** The log leaves the rest of the budget to cores and buffers. */
const LOG_SHARE_OF_BUDGET = 1 / 8;
const MIN_LOG_BYTES = 64 << 10;

function folderName(label: string, rank: number | undefined, now: Date): string {
  const local = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString();
  const stamp = local.slice(0, 16).replace(/[-:]/g, "").replace("T", "-");
  const name = label.replace(/<.*/s, "").replace(/^.*::/s, "").replace(/\W+/g, "_").slice(0, 48) || "fault";
  return [name, rank === undefined ? [] : `rank${rank}`, stamp].flat().join("-");
}

/** A scene that this release cannot explain is still saved, and the user is told where. */
async function reportOn({ folder }: SceneWriter): Promise<Report> {
  try {
    return await (await import("../explain/explain.js")).explain([folder], { localSources: false });
  } catch (error) {
    return { schema: REPORT_SCHEMA, findings: [], notes: [`The scene could not be explained: ${messageOf(error)}`] };
  }
}

function saveVerdict(scene: SceneWriter, { findings: [first] }: Report): void {
  if (!first) return;
  const { category, signature, summary, kernel, process: { stack: _, ...process } = {} } = first;
  scene.update({
    verdict: { category, signature, summary, kernel: kernel?.name },
    process: { ...process, ...scene.manifest.process },
  });
}

export class Scenes {
  /** The program's status, once it has ended. */
  exit?: Exit;
  /** Set when a platform asked for more of the output than usual. */
  keepsAllOutput = false;
  readonly #hadOut: boolean;
  #inventory?: Promise<Inventory | undefined>;
  #inventoryTime = Number.NEGATIVE_INFINITY;
  #earlyTimer?: NodeJS.Timeout;

  constructor(
    private readonly run: Run,
    private readonly early: EarlyNotice,
  ) {
    this.#hadOut = existsSync(run.settings.out);
  }

  start({ vendor, label, process, env = this.run.env, isTentative }: SceneRequest): SceneWriter {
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
    const scene = createScene(settings.out, folderName(label, identity.rank, new Date()), header);
    sealScene(scene.folder, scene.manifest.created);
    this.#saveOutput(scene);
    if (performance.now() - this.#inventoryTime > INVENTORY_LASTS_MS) {
      [this.#inventory, this.#inventoryTime] = [undefined, performance.now()];
    }
    this.#inventory ??= import("../doctor/inventory.js")
      .then(({ takeInventory }) => takeInventory({ timeoutMs: INVENTORY_MS, env: this.run.env }))
      .catch(() => undefined);
    if (!isTentative) this.#earlyTimer ??= setTimeout(() => this.#explainEarly(scene), this.early.afterMs).unref();
    return scene;
  }

  /** A run that ends well leaves no folder. */
  withdraw({ folder }: SceneWriter): void {
    removeFolder(folder);
    if (!this.#hadOut) attempt(() => rmdirSync(this.run.settings.out));
  }

  async finish(scene: SceneWriter): Promise<SavedScene> {
    await this.#saveInventory(scene);
    return this.explain(scene);
  }

  /** May be called again when a finished scene has gained a file. */
  async explain(scene: SceneWriter): Promise<SavedScene> {
    this.#saveOutput(scene);
    scene.update({ complete: true, exit: this.exit, verdict: undefined });
    const report = await this.#withSources(scene, await reportOn(scene));
    saveVerdict(scene, report);
    return { folder: scene.folder, bytes: scene.bytes, report };
  }

  async #explainEarly(scene: SceneWriter): Promise<void> {
    if (scene.manifest.complete) return;
    const report = await reportOn(scene);
    const [first] = report.findings;
    if (!first || scene.manifest.complete) return;
    saveVerdict(scene, report);
    this.early.tell(first, scene.folder);
  }

  /** Only the findings say which source files matter. */
  async #withSources(scene: SceneWriter, report: Report): Promise<Report> {
    const { findings } = report;
    if (findings.length === 0) return report;
    const { addSources, sourceFilesOf } = await import("../explain/sources.js");
    const paths = new Set(findings.flatMap((finding) => sourceFilesOf(finding, this.run)));
    for (const [at, path] of [...paths].entries()) {
      scene.copy({ path: `sources/${at}-${basename(path)}`, role: "source", share: "code" }, path);
    }
    // A kernel's source may name its parameters.
    const lacksNames = findings.some((finding) => finding.arguments?.some(({ name }) => name === undefined));
    if (paths.size > 0 && lacksNames) return reportOn(scene);
    addSources(findings, { scene: openScene(scene.folder), localSources: false });
    return report;
  }

  #saveOutput(scene: SceneWriter): void {
    const output = readAll(this.run.output());
    const budget = Math.max(MIN_LOG_BYTES, this.run.settings.maxSceneBytes * LOG_SHARE_OF_BUDGET);
    if (output.length === 0) return;
    const save = (text: Buffer): boolean => scene.write({ path: "output.log", role: "log", share: "data" }, text);
    if (save(this.keepsAllOutput ? output : lastLines(output, budget)) || output.length <= MIN_LOG_BYTES) return;
    if (save(lastLines(output, MIN_LOG_BYTES))) scene.note("Only the last lines of the output were saved.");
  }

  async #saveInventory(scene: SceneWriter): Promise<void> {
    const { facts = [], tools = [] } = (await this.#inventory) ?? {};
    scene.update({ environment: [...new Set([...scene.manifest.environment, ...facts])] });
    for (const { name, output } of tools) {
      if (output) scene.write({ path: `inventory/${name}.txt`, role: "inventory", share: "symbols" }, output);
    }
  }
}
