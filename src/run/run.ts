/** Watches one program: arms every platform, runs it, and saves and explains what faulted. */
import { dirname, join, resolve } from "node:path";
import { DEVICE_FAULTS } from "../correlate/observations.js";
import { memorySource } from "../formats/bytes.js";
import { nativePart } from "../host/native.js";
import { platforms } from "../inputs/platforms.js";
import { choiceOr, FAULT_ACTIONS } from "../model/choices.js";
import { Level } from "../model/common.js";
import type { Exit } from "../model/manifest.js";
import type { Finding } from "../model/report.js";
import type { ArmedCapture, Run, RunSettings } from "../platform/capture.js";
import { checkList, InputError, messageOf } from "../util/errors.js";
import { callerOf } from "./caller.js";
import { endsWithProgram, isOnContainerLayer, layerWarning } from "./container.js";
import type { ProgramEnd } from "./ending.js";
import { armedEnvironment } from "./environment.js";
import { becomeProgram } from "./exec.js";
import { makeWorkFolder, removeFolder, usableOut } from "./folders.js";
import { Launcher } from "./launcher.js";
import { readOutput } from "./output.js";
import { runDirectly, type WatchedProgram } from "./program.js";
import { pruneScenes } from "./prune.js";
import type { ReportServer } from "./report-server.js";
import { type EarlyNotice, type SavedScene, Scenes } from "./scenes.js";
import { DEFAULT_SETTINGS } from "./settings.js";
import { StandIn } from "./stand-in.js";
import { TerminationLog } from "./termination-log.js";

export interface RunOptions extends Partial<RunSettings> {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Runs the program and does nothing else. */
  disabled?: boolean;
  /** A file that gets a summary of the first finding. By default Kubernetes' /dev/termination-log, where there is one. */
  terminationLog?: string;
  /** For a caller that will end as the program did: forwards its signals, and if `disabled` replaces it with the program. @internal */
  standIn?: boolean;
  /** Called as soon as a scene is explained, which may be long before the program ends. */
  onScene?(scene: SavedScene): void | Promise<void>;
  onMessage?(text: string): void;
}

export interface RunResult {
  exit: Exit;
  scenes: SavedScene[];
}

const OUTPUT_BYTES = 8 << 20;
const SLOW_CAPTURE_MS = 2500;
/** A program that is still there after this has lived through the signal, as a notebook does. */
const STOPPING_MS = 60_000;
const UNRELAYED_NOTE =
  "Some of the output was not recorded: it went where writes may fail, such as a nearly full disk, so the program wrote it there itself.";

function settingsOf(options: RunOptions, tell: Run["tell"]): RunSettings {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const settings: RunSettings = { ...DEFAULT_SETTINGS, ...Object.fromEntries(given) };
  return {
    ...settings,
    levelIsDefault: options.level === undefined,
    level: choiceOr("level", settings.level, Level.options, DEFAULT_SETTINGS.level, tell),
    onFault: choiceOr("onFault", settings.onFault, FAULT_ACTIONS, DEFAULT_SETTINGS.onFault, tell),
  };
}

class Session implements Run {
  readonly started = new Date();
  readonly saved: SavedScene[] = [];
  readonly command: string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly settings: RunSettings;
  readonly #scenes: Scenes;
  readonly #terminationLog: TerminationLog;
  readonly #livedThrough = new Set<SavedScene>();
  readonly #pids = new Set<number>();
  readonly #outputPath: string;
  #outputBytes = OUTPUT_BYTES;
  #armed: ArmedCapture[] = [];
  #reportServer?: ReportServer;
  #launcher?: Launcher;

  constructor(
    private readonly program: WatchedProgram,
    readonly workFolder: string,
    private readonly options: RunOptions,
  ) {
    this.command = program.command;
    this.cwd = resolve(program.cwd ?? ".");
    this.env = program.caller.env;
    const settings = settingsOf(options, this.tell);
    this.settings = { ...settings, out: usableOut(resolve(this.cwd, settings.out)) };
    this.#outputPath = join(workFolder, "output");
    this.#terminationLog = new TerminationLog(options.terminationLog && resolve(this.cwd, options.terminationLog));
    const early: EarlyNotice = this.#terminationLog.path
      ? { afterMs: 0, tell: (finding, folder) => this.#writeTerminationLog(finding, folder) }
      : { afterMs: SLOW_CAPTURE_MS, tell: ({ summary }, folder) => this.tell(`${summary}; still saving ${folder}`) };
    this.#scenes = new Scenes(this, early);
  }

  output: Run["output"] = () => memorySource(readOutput(this.#outputPath, this.#outputBytes), "output.log");
  tell: Run["tell"] = (text) => this.options.onMessage?.(text);

  startScene: Run["startScene"] = (request) => {
    const scene = this.#scenes.start(request);
    if (this.#launcher?.hasUnrelayedOutput) scene.note(UNRELAYED_NOTE);
    if (request.process?.pid === undefined) return scene;
    this.#pids.add(request.process.pid);
    this.#reportServer?.expect(scene);
    return scene;
  };

  previewScene: Run["previewScene"] = async (scene) => (await this.#scenes.finish(scene)).report;
  withdrawScene: Run["withdrawScene"] = (scene) => this.#scenes.withdraw(scene);
  isStopping: Run["isStopping"] = () => Date.now() - (this.program.standIn?.askedToEnd ?? 0) < STOPPING_MS;
  hasSceneOf: Run["hasSceneOf"] = (pid) => this.#pids.has(pid);
  findingsInOutput: Run["findingsInOutput"] = () => this.#logFindings(this.#scenes.exit);

  finishScene: Run["finishScene"] = async (scene) => {
    for (const platform of this.#armed)
      await this.#attempt("adding to a scene", async () => platform.addToScene?.(scene));
    const saved = await this.#scenes.finish(scene);
    if (this.#reportServer?.offer(scene, saved)) saved.shownByProgram = true;
    const isFirst = this.saved.length === 0;
    this.saved.push(saved);
    const [finding] = saved.report.findings;
    if (finding && this.#isLivedThrough(finding)) this.#livedThrough.add(saved);
    if (finding) this.#writeTerminationLog(finding, saved.folder);
    await this.options.onScene?.(saved);
    if (isFirst) this.#warnOfLayer(dirname(saved.folder));
    pruneScenes(dirname(saved.folder), this.settings.maxScenes, saved.folder);
  };

  async watch(): Promise<ProgramEnd> {
    if (endsWithProgram(this.env)) this.#warnOfLayer(this.settings.out);
    const armed = await this.#arm();
    this.#armed = armed;
    this.#outputBytes = Math.max(OUTPUT_BYTES, ...armed.map((platform) => platform.outputBytes ?? 0));
    this.#scenes.keepsAllOutput = this.#outputBytes > OUTPUT_BYTES;
    const env = {
      ...armedEnvironment(this, armed),
      ...(await this.#attempt("listening", () => this.#listen(armed))),
    };
    const end = await this.#runToEnd({ ...this.program, caller: { ...this.program.caller, env } });
    this.#reportServer?.close();
    await this.#saveScenes(armed, end.exit);
    return end;
  }

  async close(): Promise<void> {
    removeFolder(this.workFolder);
    await this.#launcher?.dismiss();
  }

  async #listen(armed: ArmedCapture[]): Promise<NodeJS.ProcessEnv> {
    if (this.settings.onFault !== "raise") return {};
    const { ReportServer } = await import("./report-server.js");
    const onFailure = async (pid: number): Promise<void> => {
      for (const platform of armed) await this.#attempt("saving a scene", async () => platform.onFailure?.(pid));
    };
    this.#reportServer = new ReportServer(this, (scene) => this.#scenes.explain(scene), onFailure);
    return this.#reportServer.open();
  }

  async #runToEnd(program: WatchedProgram): Promise<ProgramEnd> {
    const { path, problem = "it cannot be started here" } = nativePart("launcher");
    const signal = await program.standIn?.earlySignal();
    if (signal) return { exit: { signal } };
    const { workFolder, tell } = this;
    const output = { outputPath: this.#outputPath, outputBytes: this.#outputBytes };
    if (path) this.#launcher = new Launcher({ path, workFolder, tell, ...output });
    const end = await this.#launcher?.run(program);
    if (end) return end;
    // A signal to the whole job kills a launcher that has not yet blocked it.
    const late = await program.standIn?.earlySignal();
    if (late) return { exit: { signal: late } };
    tell(`the program's output is not recorded: the launcher is missing, as ${problem}`);
    return runDirectly(program);
  }

  #warnOfLayer(folder: string): void {
    if (isOnContainerLayer(folder, this.env)) this.tell(layerWarning(folder));
  }

  /** A failed test or cell, say. It is the run's verdict only if the program's last words bear that out. */
  #isLivedThrough({ basis, category }: Finding): boolean {
    return this.#scenes.exit === undefined && basis === "log" && !DEVICE_FAULTS.has(category);
  }

  #writeTerminationLog(finding: Finding, folder: string | undefined): void {
    if (this.#isLivedThrough(finding)) return;
    try {
      this.#terminationLog.write(finding, folder);
    } catch (error) {
      this.tell(`writing the termination log failed: ${messageOf(error)}`);
    }
  }

  /** No failure of ours may stop the program or hide its status. */
  async #attempt<T>(what: string, step: () => Promise<T>): Promise<T | undefined> {
    try {
      return await step();
    } catch (error) {
      this.tell(`${what} failed: ${messageOf(error)}`);
      return undefined;
    }
  }

  async #arm(): Promise<ArmedCapture[]> {
    const results = await Promise.all(
      platforms.map(({ name, capture }) => this.#attempt(`arming ${name}`, async () => (await capture?.())?.(this))),
    );
    const armed = results.filter((platform) => platform !== undefined);
    for (const warning of armed.flatMap((platform) => platform.warnings ?? [])) this.tell(warning);
    return armed;
  }

  async #logFindings(exit: Exit | undefined): Promise<Finding[]> {
    const output = this.output();
    if (output.size === 0) return [];
    return (await import("../explain/explain.js")).findingsInLog(output, exit);
  }

  async #saveScenes(armed: ArmedCapture[], exit: Exit): Promise<void> {
    this.#scenes.exit = exit;
    const logFindings = (await this.#attempt("reading the output", () => this.#logFindings(exit))) ?? [];
    for (const platform of armed) await this.#attempt("saving a scene", () => platform.finish({ exit, logFindings }));
    const [first] = logFindings;
    if (!first || exit.code === 0) return;
    const same = this.saved.find(({ report }) => report.findings[0]?.signature === first.signature);
    if (same && this.#livedThrough.has(same)) this.#writeTerminationLog(first, same.folder);
    const hasVerdict = () => this.saved.some((saved) => !this.#livedThrough.has(saved));
    if (same || hasVerdict()) return;
    await this.#attempt("saving a scene", () => {
      const scene = this.startScene({ vendor: first.vendor, label: first.kernel?.name ?? first.category });
      for (const note of armed.flatMap((platform) => platform.whyOnlyLog?.(first) ?? [])) scene.note(note);
      return this.finishScene(scene);
    });
    if (hasVerdict()) return;
    this.#writeTerminationLog(first, undefined);
    this.tell(`${first.category}: ${first.summary}`);
  }
}

/** Returns `undefined`, with the program not started, if there is nowhere to work. */
function openSession(program: WatchedProgram, options: RunOptions): Session | undefined {
  const workFolder = makeWorkFolder();
  try {
    if (!workFolder) throw new Error("no temporary folder can be written to");
    return new Session(program, workFolder, options);
  } catch (error) {
    if (workFolder) removeFolder(workFolder);
    options.onMessage?.(`nothing is recorded: ${messageOf(error)}`);
    return undefined;
  }
}

async function runUnwatched(program: WatchedProgram): Promise<ProgramEnd> {
  return (program.standIn && (await becomeProgram(program))) ?? runDirectly(program);
}

/** Runs `command` with this process's stdin, stdout and stderr, and saves a scene for each process that faults. */
export async function run(command: string[], options: RunOptions = {}): Promise<RunResult> {
  checkList(command, "the command");
  if (!command[0]) throw new InputError("there is no command to run");
  const caller = callerOf(options.env ?? process.env);
  const program = { command, cwd: options.cwd, caller, standIn: options.standIn ? new StandIn(caller) : undefined };
  const session = options.disabled ? undefined : openSession(program, options);
  try {
    const { exit, failure } = await (session?.watch() ?? runUnwatched(program));
    if (failure) options.onMessage?.(failure);
    return { exit, scenes: session?.saved ?? [] };
  } finally {
    await session?.close();
  }
}
