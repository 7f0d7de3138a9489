/** Native stacks, by probe/unwinder, whose source describes the protocol. */
import { spawnSync } from "node:child_process";
import { once } from "es-toolkit/function";
import { nativePart } from "../../../host/native.js";
import type { Mapping, Memory } from "./memory.js";

/** A thread's place, or the address of the registers that a signal saved. */
export type Start = { pc: number; sp: number } | { context: number };

export interface Unwound {
  /** Inside the instruction, for a caller too. */
  address: number;
  sp: number;
  /** A signal came here, and the frames before this one are its handler's. */
  signal?: { fault?: bigint };
}

const UNWINDING_MS = 3000;
const unwinder = once(() => nativePart("unwinder").path);

function parseStack(line: string): Unwound[] {
  return [...line.matchAll(/(?:!(\w*) )?(\w+):(\w+)/g)].map(([, fault, pc, sp], at) => ({
    sp: Number(`0x${sp}`),
    address: Number(`0x${pc}`) - Number(at > 0 && fault === undefined),
    ...(fault !== undefined && { signal: { fault: fault ? BigInt(`0x${fault}`) : undefined } }),
  }));
}

/** One stack for each start, which is empty if it could not be unwound. */
export function unwind(memory: Memory, mappings: Mapping[], starts: Start[]): Unwound[][] {
  const path = starts.length > 0 && unwinder();
  if (!path) return starts.map(() => []);
  const line = (word: string, ...numbers: number[]) => `${word} ${numbers.map((n) => n.toString(16)).join(" ")}\n`;
  // Reading a device's registers may have effects.
  const readable = mappings.filter(({ access, path }) => /^r..p/.test(access) && !path.startsWith("/dev/"));
  const input = [
    ...readable.map(({ start, end, offset, path }) => line("map", start, end, Number(offset === 0 && path !== ""))),
    ...starts.map((start) => ("context" in start ? line("context", start.context) : line("at", start.pc, start.sp))),
  ];
  const { stdout } = spawnSync(path, {
    input: input.join(""),
    stdio: ["pipe", "pipe", "ignore", memory.descriptor],
    env: { LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    encoding: "utf8",
    timeout: UNWINDING_MS,
    killSignal: "SIGKILL",
    maxBuffer: 64 << 20,
  });
  const lines = (stdout ?? "").split("\n");
  return starts.map((_, at) => parseStack(lines[at] ?? ""));
}
