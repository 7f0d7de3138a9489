/** Starts the watched program through probe/launcher, whose launcher.c and request.h describe the protocol. */
import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { createInterface, type Interface } from "node:readline";
import { cStrings, variableEntries } from "./c-strings.js";
import { describeErrno, killedBy, notStarted, type ProgramEnd } from "./ending.js";
import { stdioOf, type WatchedProgram } from "./program.js";

export interface LauncherSettings {
  path: string;
  workFolder: string;
  outputPath: string;
  outputBytes: number;
  tell(text: string): void;
}

/** How long a child that outlives the program is given to close its output. */
const STRAGGLER_MS = 200;
const LAUNCHER_KILLED: ProgramEnd = {
  exit: { signal: "SIGKILL" },
  failure: "the launcher was killed, so the program's status is unknown",
};

function requestOf({ command, caller, standIn }: WatchedProgram, launcher: LauncherSettings): Buffer {
  const settings = [
    launcher.workFolder,
    launcher.outputPath,
    launcher.outputBytes,
    caller.ignoredSignals.toString(16),
    caller.closed.reduce((mask, descriptor) => mask | (1 << descriptor), 0),
    caller.openFileLimit,
    standIn ? 1 : 0,
    command.length,
  ];
  const body = Buffer.concat(cStrings([...settings.map(String), ...command, ...variableEntries(caller.env)]));
  return Buffer.concat([Buffer.from(Uint32Array.of(body.length).buffer), body]);
}

function start(
  { command, cwd, caller }: WatchedProgram,
  path: string,
): { child: ChildProcess; control: Socket } | undefined {
  const stdio = stdioOf(caller);
  const env = { FAULTSCENE_CONTROL: String(stdio.length) };
  try {
    const child = spawn(path, command, { argv0: "relay", cwd, env, stdio: [...stdio, "pipe"] }).on("error", () => {});
    if (child.pid === undefined) return undefined;
    return { child, control: (child.stdio[stdio.length] as Socket).on("error", () => {}) };
  } catch {
    return undefined;
  }
}

/** Waits for `event`, but not for long. */
function briefly(event: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, STRAGGLER_MS);
    event.then(() => resolve(clearTimeout(timer)));
  });
}

export class Launcher {
  /** Whether the program writes an output itself, because writes there are likely to fail. */
  hasUnrelayedOutput = false;
  #dismiss?: () => Promise<void>;

  constructor(private readonly settings: LauncherSettings) {}

  /** Returns `undefined` if the launcher cannot run here, and so has not started the program. */
  async run(program: WatchedProgram): Promise<ProgramEnd | undefined> {
    const started = start(program, this.settings.path);
    if (!started) return undefined;
    const { child, control } = started;
    const exited = new Promise((resolve) => child.on("exit", resolve));
    this.#dismiss = async () => {
      control.destroy();
      await briefly(exited);
      child.unref();
    };
    control.write(requestOf(program, this.settings));
    program.standIn?.forwardTo((signal) => control.write(Uint8Array.of(constants.signals[signal])));
    const answers = createInterface({ input: control });
    const outputClosed = new Promise<void>((resolve) => {
      answers.on("line", (answer) => answer === "closed" && resolve()).on("close", resolve);
    });
    const end = await this.#endIn(answers, program);
    await briefly(outputClosed);
    return end;
  }

  /** Stops waiting for the launcher, which keeps relaying while a daemon of the program holds its output. */
  async dismiss(): Promise<void> {
    await this.#dismiss?.();
  }

  #endIn(answers: Interface, { command, standIn }: WatchedProgram): Promise<ProgramEnd | undefined> {
    return new Promise((resolve) => {
      let [hasStarted, hasLostStdout] = [false, false];
      const onAnswer = (answer: string): void => {
        const [kind, text, descriptor] = answer.split(" ");
        const number = Number(text);
        if (kind === "started") {
          hasStarted = true;
          standIn?.releaseDescriptors();
        }
        if (kind === "lost") this.settings.tell(`some of the program's output was lost: ${describeErrno(number)}`);
        if (kind === "lost") hasLostStdout ||= descriptor === "1";
        if (kind === "unrelayed") this.hasUnrelayedOutput = true;
        if (kind === "errno") resolve(notStarted(command, number));
        // The program never met that error, at which most would have failed.
        if (kind === "exit") resolve({ exit: { code: number || Number(hasLostStdout) } });
        if (kind === "signal") resolve(killedBy(number));
      };
      const onGone = (): void => resolve(hasStarted ? LAUNCHER_KILLED : undefined);
      answers.on("line", onAnswer).on("error", onGone).on("close", onGone);
    });
  }
}
