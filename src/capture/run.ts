/** Watches one program: arms every platform, runs it, and saves and explains what faulted. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { platforms } from "../explain/platforms.js";
import { memorySource } from "../formats/bytes.js";
import { InputError, messageOf } from "../model/errors.js";
import type { Exit } from "../model/manifest.js";
import type { Finding } from "../model/report.js";
import { nativePart } from "../platform/native.js";
import type { Armed, Run, RunSettings } from "../platform/recorder.js";
import { type Caller, callerOf } from "./caller.js";
import { armedEnvironment } from "./environment.js";
import { readOutput } from "./output.js";
import { type ProgramEnd, runProgram } from "./program.js";
import { pruneScenes } from "./prune.js";
import { type SavedScene, Scenes } from "./scenes.js";
import { DEFAULT_SETTINGS } from "./settings.js";

export interface RunOptions extends Partial<RunSettings> {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Runs the program and does nothing else. */
  disabled?: boolean;
  /** Forwards this process's signals to the program, for a caller that will end as the program did. */
  standIn?: boolean;
  /** Called as soon as a scene is explained, which may be long before the program ends. */
  onScene?(scene: SavedScene): void;
  onMessage?(text: string): void;
}

export interface RunResult {
  exit: Exit;
  scenes: SavedScene[];
}

const OUTPUT_BYTES = 8 << 20;
/** A socket's path has room for 107 bytes. */
const MAX_WORK_PARENT_LENGTH = 50;

function makeWorkFolder(): string | undefined {
  for (const parent of [tmpdir(), "/tmp", "/dev/shm"]) {
    try {
      if (Buffer.byteLength(resolve(parent)) <= MAX_WORK_PARENT_LENGTH)
        return mkdtempSync(resolve(parent, "faultscene-"));
    } catch {
      // Full or read-only: try the next.
    }
  }
  return undefined;
}

class Session implements Run {
  readonly started = new Date();
  readonly saved: SavedScene[] = [];
  readonly env: NodeJS.ProcessEnv;
  readonly settings: RunSettings;
  readonly #scenes: Scenes;
  readonly #outputPath: string;
  #outputBytes = OUTPUT_BYTES;

  constructor(
    readonly command: string[],
    readonly cwd: string,
    readonly workFolder: string,
    private readonly caller: Caller,
    private readonly options: RunOptions,
  ) {
    const given = Object.entries(options).filter(([, value]) => value !== undefined);
    const settings: RunSettings = { ...DEFAULT_SETTINGS, ...Object.fromEntries(given) };
    this.settings = { ...settings, out: resolve(cwd, settings.out) };
    this.env = caller.env;
    this.#outputPath = join(workFolder, "output");
    this.#scenes = new Scenes(this, [
      this.settings.out,
      join(tmpdir(), `faultscene-scenes-${process.getuid?.() ?? 0}`),
    ]);
  }

  output: Run["output"] = () => memorySource(readOutput(this.#outputPath, this.#outputBytes), "output.log");
  startScene: Run["startScene"] = (request) => this.#scenes.start(request);
  tell: Run["tell"] = (text) => this.options.onMessage?.(text);

  finishScene: Run["finishScene"] = async (scene) => {
    const saved = await this.#scenes.finish(scene);
    this.saved.push(saved);
    this.options.onScene?.(saved);
    pruneScenes(this.settings.out, this.settings.maxScenes, saved.folder);
  };

  async watch(): Promise<ProgramEnd> {
    const armed = await this.#arm();
    const launcher = nativePart("launcher");
    if (!launcher.path)
      this.tell(`the program's output is not recorded: the launcher is missing, as ${launcher.problem}`);
    this.#outputBytes = Math.max(OUTPUT_BYTES, ...armed.map((platform) => platform.outputBytes ?? 0));
    this.#scenes.keepsAllOutput = this.#outputBytes > OUTPUT_BYTES;
    const { command, cwd, workFolder } = this;
    const end = await runProgram({
      command,
      cwd,
      caller: { ...this.caller, env: armedEnvironment(this.env, armed) },
      standIn: this.options.standIn ?? false,
      launcher: launcher.path
        ? { path: launcher.path, workFolder, outputPath: this.#outputPath, outputBytes: this.#outputBytes }
        : undefined,
    });
    await this.#gather(armed, end.exit);
    return end;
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

  async #arm(): Promise<Armed[]> {
    const results = await Promise.all(
      platforms.map(({ name, recorder }) => this.#attempt(`arming ${name}`, async () => (await recorder?.())?.(this))),
    );
    const armed = results.filter((platform) => platform !== undefined);
    for (const warning of armed.flatMap((platform) => platform.warnings ?? [])) this.tell(warning);
    return armed;
  }

  async #logFindings(): Promise<Finding[]> {
    const output = this.output();
    return output.size === 0 ? [] : (await import("../explain/explain.js")).findingsInLog(output);
  }

  async #gather(armed: Armed[], exit: Exit): Promise<void> {
    this.#scenes.exit = exit;
    const logFindings = (await this.#attempt("reading the output", () => this.#logFindings())) ?? [];
    for (const platform of armed) await this.#attempt("saving a scene", () => platform.finish({ exit, logFindings }));
    const [first] = logFindings;
    if (!first || exit.code === 0 || this.saved.length > 0) return;
    await this.#attempt("saving a scene", () => {
      const scene = this.startScene({ vendor: first.vendor, label: first.kernel?.name ?? first.category });
      for (const note of armed.flatMap((platform) => platform.whyOnlyLog?.(first) ?? [])) scene.note(note);
      return this.finishScene(scene);
    });
  }
}

/** Runs `command` with this process's stdin, stdout and stderr, and saves a scene for each process that faults. */
export async function run(command: string[], options: RunOptions = {}): Promise<RunResult> {
  if (!command[0]) throw new InputError("there is no command to run");
  const cwd = resolve(options.cwd ?? ".");
  const caller = callerOf(options.env ?? process.env);
  const workFolder = options.disabled ? undefined : makeWorkFolder();
  if (!workFolder && !options.disabled)
    options.onMessage?.("nothing is recorded: no temporary folder can be written to");
  const session = workFolder ? new Session(command, cwd, workFolder, caller, options) : undefined;
  try {
    const { exit, failure } = await (session?.watch() ??
      runProgram({ command, cwd, caller, standIn: options.standIn ?? false }));
    if (failure) options.onMessage?.(failure);
    return { exit, scenes: session?.saved ?? [] };
  } finally {
    if (workFolder) rmSync(workFolder, { recursive: true, force: true, maxRetries: 3 });
  }
}
