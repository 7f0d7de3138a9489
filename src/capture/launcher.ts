/** Starts the watched program through probe/launcher, whose launcher.c and request.h describe the talk with it. */
import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { cStrings, variableEntries } from "./c-strings.js";
import { describeErrno, killedBy, notStarted, type ProgramEnd } from "./ending.js";
import { type Program, stdioOf } from "./program.js";

export interface Launcher {
  path: string;
  workFolder: string;
  outputPath: string;
  outputBytes: number;
  tell(text: string): void;
}

const LAUNCHER_EXIT_MS = 200;
const LAUNCHER_KILLED: ProgramEnd = {
  exit: { signal: "SIGKILL" },
  failure: "the launcher was killed, so the program's status is unknown",
};

function requestOf({ command, caller, standIn }: Program, launcher: Launcher): Buffer {
  const settings = [
    launcher.workFolder,
    launcher.outputPath,
    launcher.outputBytes,
    caller.ignoredSignals.toString(16),
    caller.openFileLimit,
    standIn ? 1 : 0,
    command.length,
  ];
  const body = Buffer.concat(cStrings([...settings.map(String), ...command, ...variableEntries(caller.env)]));
  return Buffer.concat([Buffer.from(Uint32Array.of(body.length).buffer), body]);
}

function start({ command, cwd, caller }: Program, path: string): { child: ChildProcess; control: Socket } | undefined {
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

/** Settles with `undefined` if the launcher ended before it had tried to start the program. */
function follow(control: Socket, program: Program, launcher: Launcher): Promise<ProgramEnd | undefined> {
  return new Promise((resolve) => {
    let hasStarted = false;
    const onAnswer = (answer: string): void => {
      const [kind, text] = answer.split(" ");
      const number = Number(text);
      if (kind === "started") {
        hasStarted = true;
        program.standIn?.releaseDescriptors();
      } else if (kind === "lost") launcher.tell(`some of the program's output was lost: ${describeErrno(number)}`);
      else if (kind === "errno") resolve(notStarted(program.command, number));
      else resolve(kind === "signal" ? killedBy(number) : { exit: { code: number } });
    };
    const onGone = (): void => resolve(hasStarted ? LAUNCHER_KILLED : undefined);
    createInterface({ input: control }).on("line", onAnswer).on("error", onGone).on("close", onGone);
  });
}

/** The launcher stays for as long as a daemon of the program's holds its output. */
function leave(child: ChildProcess): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(done, child.exitCode === null && child.signalCode === null ? LAUNCHER_EXIT_MS : 0);
    function done(): void {
      clearTimeout(timer);
      child.unref();
      resolve();
    }
    child.on("exit", done);
  });
}

/** Returns `undefined` if the launcher cannot run here, as on a file system mounted `noexec`. */
export async function runThroughLauncher(program: Program, launcher: Launcher): Promise<ProgramEnd | undefined> {
  const started = start(program, launcher.path);
  if (!started) return undefined;
  const { child, control } = started;
  control.write(requestOf(program, launcher));
  program.standIn?.forwardTo((signal) => control.write(Uint8Array.of(constants.signals[signal])));
  const end = await follow(control, program, launcher);
  await leave(child);
  control.destroy();
  return end;
}
