/** Takes the crashes of a run's compilers one at a time: as the probe reports them, or as the output shows them. */

import { statSync } from "node:fs";
import { totalmem } from "node:os";
import { resolve } from "node:path";
import { readAll } from "../../formats/bytes.js";
import { decodeText } from "../../formats/text/encoding.js";
import { findProgram, listFolder } from "../../host/files.js";
import type { Run } from "../../platform/capture.js";
import { variablesIn } from "../../scene/variables.js";
import { messageOf } from "../../util/errors.js";
import { baseName } from "../../util/paths.js";
import { scriptsIn } from "../log-rules/crashes.js";
import { isCompiler, sourcesOf, withResponseFiles } from "../reproducer/command.js";
import { takesObjects } from "../reproducer/link.js";
import { type Invocation, readScript } from "../reproducer/reproducer.js";
import { Workspace } from "../workspace.js";
import type { CompileCapture } from "./capture.js";
import { SOCKET_VARIABLE, TRITON_FOLDER } from "./channels.js";
import { captureCommand } from "./native.js";

/** Each crash costs up to four more compiles, and a build may crash in the same way on every file. */
const MAX_CRASHES = 8;
const LIMITS = { seconds: 1800, memoryBytes: totalmem() };

export class Crashes {
  readonly #captures: CompileCapture[] = [];
  readonly #signatures = new Set<string>();
  readonly #stop = new AbortController();
  #taken = 0;
  #queue: Promise<void> = Promise.resolve();

  constructor(private readonly run: Run) {}

  /** The message of probe/compilers/crash.c. The compiler waits until this settles. */
  reported(message: Buffer): Promise<void> {
    const [parent = "", cwd = "", executable = "", ...rest] = message.toString().split("\0").slice(0, -1);
    const env = variablesIn(rest.slice(0, rest.indexOf("")));
    const [name = "", ...args] = rest.slice(rest.indexOf("") + 1);
    // Triton's ptxas is captured with its kernel.
    const isTritons = listFolder(this.run.workFolder, TRITON_FOLDER).some((folder) => folder.startsWith(`${parent}-`));
    if (isTritons && baseName(executable) === "ptxas") return Promise.resolve();
    // The name by which it was called decides a driver's language.
    const program = name.includes("/") ? resolve(cwd, name) : (findProgram(name, env) ?? executable);
    return this.#take({ command: [program, ...args], cwd }, env);
  }

  /** Without the probe, clang's own scripts are left, and the command itself if that is a compiler. */
  async fromOutput(): Promise<void> {
    const { command, cwd, env } = this.run;
    if (this.#taken > 0) return;
    if (isCompiler(command[0] ?? "")) return this.#take({ command, cwd }, env);
    const output = this.run.output();
    // The output may be an old log or someone else's, so only a script that this user has just written is run.
    const scripts = scriptsIn(decodeText(readAll(output))).filter((path) => {
      const stats = statSync(path, { throwIfNoEntry: false });
      return stats && stats.uid === process.getuid?.() && stats.ctimeMs >= this.run.started.getTime();
    });
    for (const script of scripts) {
      const invocation = readScript(script);
      if (isCompiler(invocation.command[0] ?? "")) await this.#take(invocation, env);
    }
  }

  /** Gives up what is under way, and keeps what is done. */
  stop(): void {
    this.#stop.abort();
  }

  async all(): Promise<CompileCapture[]> {
    await this.#queue;
    return this.#captures;
  }

  #take(given: Invocation, env: Readonly<NodeJS.ProcessEnv>): Promise<void> {
    const invocation = { ...given, command: withResponseFiles(given.command, given.cwd) };
    const hasInput = sourcesOf(invocation.command).length > 0 || takesObjects(invocation.command);
    if (!hasInput || ++this.#taken > MAX_CRASHES) return Promise.resolve();
    this.#queue = this.#queue
      .then(async () => {
        const workspace = new Workspace(LIMITS, { ...env, [SOCKET_VARIABLE]: undefined }, this.run.workFolder);
        workspace.signal = this.#stop.signal;
        const isNew = (signature: string) => !this.#signatures.has(signature) && !!this.#signatures.add(signature);
        const capture = await captureCommand(invocation, workspace, isNew).finally(() => workspace.remove());
        if (capture) this.#captures.push(capture);
      })
      .catch((error) => this.run.tell(`capturing a compiler's crash failed: ${messageOf(error)}`));
    return this.#queue;
  }
}
