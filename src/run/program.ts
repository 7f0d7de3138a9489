/** Starts the watched program with no launcher: its output is not saved, and it does not inherit an ignored SIGHUP. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Caller } from "./caller.js";
import { notStarted, type ProgramEnd } from "./ending.js";
import type { StandIn } from "./stand-in.js";

export interface WatchedProgram {
  command: string[];
  /** By default this process's own, whose name need not be UTF-8. */
  cwd?: string;
  caller: Caller;
  standIn?: StandIn;
}

/** Each inherited descriptor keeps its number. */
export function stdioOf({ descriptors }: Caller): (number | "ignore")[] {
  const length = Math.max(2, ...descriptors) + 1;
  return Array.from({ length }, (_, at) => (at <= 2 || descriptors.includes(at) ? at : "ignore"));
}

export async function runDirectly({ command, cwd, caller, standIn }: WatchedProgram): Promise<ProgramEnd> {
  const [file = "", ...args] = command;
  try {
    const child = spawn(file, args, { cwd, env: caller.env, stdio: stdioOf(caller) });
    standIn?.forwardTo((signal) => {
      const isFromTerminal = process.stderr.isTTY && (signal === "SIGINT" || signal === "SIGQUIT");
      if (!isFromTerminal) child.kill(signal);
    });
    standIn?.releaseDescriptors();
    const [code, signal] = await once(child, "exit");
    return { exit: signal ? { signal } : { code } };
  } catch (error) {
    const { errno } = error as NodeJS.ErrnoException;
    if (errno === undefined) throw error;
    return notStarted(command, -errno);
  }
}
