/** Runs vendors' tools, which hang when a driver does. */
import { spawn } from "node:child_process";
import { findProgram, type Host } from "../host/files.js";
import { killGroup } from "../host/kill.js";
import type { ToolOutput } from "../model/doctor.js";
import type { Tool } from "../platform/health.js";

const MAX_OUTPUT_CHARACTERS = 1 << 20;
/** How long to wait for the pipes of a tool that has exited: a daemon that it started may hold them for ever. */
const DRAIN_MS = 100;

export type ToolResult = Pick<ToolOutput, "status"> & { stdout: string; stderr: string };

const linesMatching = (text: string, test: (line: string) => boolean): string =>
  text
    .split(/(?<=\n)/)
    .filter(test)
    .join("");

/** Settles by the deadline even if the program cannot be killed, as one stuck in a driver cannot. execa would wait for it. */
export function runWithin(command: string[], env: Host["env"], timeoutMs: number, keep?: RegExp): Promise<ToolResult> {
  const [program = "", ...args] = command;
  return new Promise((resolve) => {
    const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "pipe"], detached: true, windowsHide: true });
    const outcome: ToolResult = { status: "timeout", stdout: "", stderr: "" };
    const finish = () => {
      clearTimeout(timer);
      if (outcome.status === "timeout") killGroup(child.pid);
      child.stdout?.destroy();
      child.stderr?.destroy();
      child.unref();
      resolve({ ...outcome });
    };
    let timer = setTimeout(finish, timeoutMs);
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream]?.setEncoding("utf8").on("data", (text: string) => {
        // The newest lines of a kernel log come last, so what will not be kept makes room for them.
        if (keep && stream === "stdout" && outcome.stdout.length >= MAX_OUTPUT_CHARACTERS)
          outcome.stdout = linesMatching(outcome.stdout, (line) => keep.test(line) || !line.endsWith("\n"));
        if (outcome[stream].length < MAX_OUTPUT_CHARACTERS) outcome[stream] += text;
      });
    }
    child.on("error", (error) => {
      Object.assign(outcome, { status: "failed", stderr: error.message });
      finish();
    });
    child.on("exit", (code) => {
      outcome.status = code === 0 ? "ok" : "failed";
      clearTimeout(timer);
      timer = setTimeout(() => setImmediate(finish), DRAIN_MS);
    });
    child.on("close", finish);
  });
}

/** Runs, all at once, those of the tools that are installed. */
export function runTools(tools: Tool[], host: Host, timeoutMs: number): Promise<ToolOutput[]> {
  const run = async ({ program, name = program, args = [], keep }: Tool, path: string): Promise<ToolOutput> => {
    const { status, stdout, stderr } = await runWithin([path, ...args], { ...host.env, LC_ALL: "C" }, timeoutMs, keep);
    const kept = linesMatching(stdout, (line) => keep?.test(line) ?? true);
    return { name, command: [program, ...args], status, output: kept + stderr };
  };
  return Promise.all(
    tools.flatMap((tool) => {
      const path = findProgram(tool.program, host.env, tool.folders);
      return path ? [run(tool, path)] : [];
    }),
  );
}
