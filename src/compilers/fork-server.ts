/** A compiler that is loaded once and forked for each run. Its other half is probe/forker. */
import type { ChildProcess } from "node:child_process";
import type { Writable } from "node:stream";
import { killGroup } from "../host/kill.js";
import { nativePart } from "../host/native.js";
import { type CompilerExit, type SpawnSettings, spawnCapped, Watchdog } from "./process.js";

const MARK = "\n\x01faultscene ";
const EVENT = /\n\x01faultscene (ready|started|ended) ?(\d*)\n/;

export class ForkServer {
  readonly #process: ChildProcess;
  #pending = "";
  #onOutput: (text: string) => void = () => {};
  #onEvent: (event: string, value?: number) => void = () => {};
  isAlive = true;
  /** What it printed before the pause. */
  earlierLines: string[] = [];

  private constructor(command: string[], pauseAt: string, library: string, { cwd, env, memoryBytes }: SpawnSettings) {
    // `env` keeps the library out of the shell that sets the limits.
    const preload = `LD_PRELOAD=${[library, env?.LD_PRELOAD].filter(Boolean).join(":")}`;
    this.#process = spawnCapped(["env", preload, `FAULTSCENE_FORK_AT=${pauseAt}`, ...command], memoryBytes, {
      cwd,
      env,
      stdio: ["ignore", "pipe", "ignore", "pipe"],
    });
    const lost = () => {
      this.isAlive = false;
      this.#onEvent("lost");
    };
    this.#process.on("error", lost).on("exit", lost);
    this.#process.stdio[3]?.on("error", lost);
    this.#process.stdout?.on("data", (chunk: string) => this.#read(chunk));
  }

  /** Runs a command as far as `pauseAt`. `undefined` if it never gets there, or takes no preloaded library. */
  static async start(command: string[], pauseAt: string, settings: SpawnSettings): Promise<ForkServer | undefined> {
    const library = nativePart("forker").path;
    if (!library) return undefined;
    const server = new ForkServer(command, pauseAt, library, settings);
    const watchdog = new Watchdog(settings, () => server.stop());
    const event = await new Promise<string>((resolve) => {
      server.#onEvent = resolve;
      server.#onOutput = (text) => watchdog.add(text);
    });
    server.earlierLines = watchdog.end(undefined).lines.filter(Boolean);
    return event === "ready" ? server : undefined;
  }

  #read(chunk: string): void {
    this.#pending += chunk;
    for (let match = EVENT.exec(this.#pending); match; match = EVENT.exec(this.#pending)) {
      this.#onOutput(this.#pending.slice(0, match.index));
      this.#pending = this.#pending.slice(match.index + match[0].length);
      this.#onEvent(match[1] ?? "", Number(match[2]));
    }
    // The last line may be the start of a mark.
    const last = this.#pending.lastIndexOf("\n");
    const isHeld = last >= 0 && MARK.startsWith(this.#pending.slice(last, last + MARK.length));
    const whole = isHeld ? last : this.#pending.length;
    this.#onOutput(this.#pending.slice(0, whole));
    this.#pending = this.#pending.slice(whole);
  }

  /** Forks one run. Call it again only when that has ended. */
  run(args: string[], settings: SpawnSettings): Promise<CompilerExit> {
    let [child, isUnwanted]: [number | undefined, boolean] = [undefined, false];
    const watchdog = new Watchdog(settings, () => {
      isUnwanted = true;
      killGroup(child);
    });
    const request = Buffer.from([settings.cwd, ...args, ""].join("\0"));
    (this.#process.stdio[3] as Writable).write(Buffer.concat([Buffer.from(`${request.length}\n`), request]));
    this.#onOutput = (text) => child !== undefined && watchdog.add(text);
    return new Promise((resolve) => {
      this.#onEvent = (event, value) => {
        if (event === "started") child = value;
        if (isUnwanted || event === "lost") killGroup(child);
        if (event === "started") return;
        this.#onEvent = () => {};
        resolve(watchdog.end(value));
      };
      if (!this.isAlive) this.#onEvent("lost");
    });
  }

  stop(): void {
    if (this.isAlive) killGroup(this.#process.pid);
  }
}
