/** Starts the watched program, through the launcher where there is one, and waits for its end. */
import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Exit } from "../model/manifest.js";
import type { Caller } from "./caller.js";

export interface ProgramRequest {
  command: string[];
  cwd: string;
  caller: Caller;
  /** This process stands for the program: it forwards signals, gives up the caller's descriptors and will end as the program did. */
  standIn: boolean;
  launcher?: { path: string; workFolder: string; outputPath: string; outputBytes: number };
}

export interface ProgramEnd {
  exit: Exit;
  /** Why it could not be started. */
  failure?: string;
}

const FORWARDED = [
  "SIGHUP",
  "SIGINT",
  "SIGQUIT",
  "SIGTERM",
  "SIGUSR1",
  "SIGUSR2",
  "SIGALRM",
  "SIGXCPU",
  "SIGABRT",
] as const;
const LAUNCHER_EXIT_MS = 200;

/** The statuses that a shell gives. */
function notStarted(command: string[], code: string | undefined): ProgramEnd {
  const missing = code === "ENOENT";
  const reason = missing ? "command not found" : code === "EACCES" ? "permission denied" : `cannot be run (${code})`;
  return { exit: { code: missing ? 127 : 126 }, failure: `${command[0]}: ${reason}` };
}

function nameIn(numbers: object, number: number): string | undefined {
  return Object.entries(numbers).find(([, value]) => value === number)?.[0];
}

function stdioOf({ descriptors }: Caller): (number | "ignore" | "pipe")[] {
  const length = Math.max(2, ...descriptors) + 1;
  return Array.from({ length }, (_, at) => (at <= 2 || descriptors.includes(at) ? at : "ignore"));
}

function start(request: ProgramRequest, [file = "", ...args]: string[], stdio: StdioOptions): ChildProcess {
  return spawn(file, args, { cwd: request.cwd, env: request.caller.env, stdio });
}

/** The listeners stay after the program has ended, so that a launcher's SIGTERM cannot cost a scene. */
function standFor({ standIn, caller }: ProgramRequest, forward: (signal: NodeJS.Signals) => void): void {
  if (!standIn) return;
  for (const signal of FORWARDED) process.on(signal, () => forward(signal));
  for (const descriptor of caller.descriptors) closeSync(descriptor);
}

async function runDirectly(request: ProgramRequest): Promise<ProgramEnd> {
  const child = start(request, request.command, stdioOf(request.caller));
  // A terminal sends these two to the program itself.
  standFor(request, (signal) => (process.stderr.isTTY && ["SIGINT", "SIGQUIT"].includes(signal)) || child.kill(signal));
  try {
    const [code, signal] = await once(child, "exit");
    return { exit: signal ? { signal } : { code } };
  } catch (error) {
    return notStarted(request.command, (error as NodeJS.ErrnoException).code);
  }
}

function endingIn(answer: string, command: string[]): ProgramEnd {
  const [kind, text] = answer.split(" ");
  const number = Number(text);
  if (kind === "exit") return { exit: { code: number } };
  if (kind === "errno") return notStarted(command, nameIn(constants.errno, number));
  if (kind !== "signal")
    return { exit: { signal: "SIGKILL" }, failure: "the launcher was killed, so the program's status is unknown" };
  const signal = nameIn(constants.signals, number);
  return { exit: signal ? { signal } : { code: 128 + number } };
}

export async function runProgram(request: ProgramRequest): Promise<ProgramEnd> {
  const { launcher, caller, command } = request;
  if (!launcher) return runDirectly(request);
  const stdio = stdioOf(caller);
  const { path, workFolder, outputPath, outputBytes } = launcher;
  const settings = [
    stdio.length,
    workFolder,
    outputPath,
    outputBytes,
    caller.ignoredSignals,
    caller.openFileLimit,
    +request.standIn,
  ];
  const child = start(request, [path, ...settings.map(String), ...command], [...stdio, "pipe"]);
  child.on("error", () => {});
  if (child.pid === undefined) return runDirectly(request);

  const control = child.stdio[stdio.length] as Socket;
  control.on("error", () => {});
  standFor(request, (signal) => control.write(Uint8Array.of(constants.signals[signal])));
  const exited = new Promise((resolve) => child.on("exit", resolve));
  const answer = await new Promise<string>((resolve) => {
    createInterface({ input: control })
      .on("line", resolve)
      .on("error", () => resolve(""))
      .on("close", () => resolve(""));
  });
  // The launcher stays for as long as a daemon of the program's holds its output.
  await Promise.race([exited, sleep(LAUNCHER_EXIT_MS, undefined, { ref: false })]);
  control.destroy();
  child.unref();
  return endingIn(answer, command);
}
