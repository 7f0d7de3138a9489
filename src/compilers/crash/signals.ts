/** The signal that ended a compiler, however it or its driver words that. */
import { baseName } from "../../util/paths.js";

export interface FatalSignal {
  words: string;
  /** Linux's. */
  number?: number;
}

const SIGNALS: (FatalSignal & { pattern: RegExp })[] = [
  { words: "segmentation fault", number: 11, pattern: /Segmentation fault|signal 11\b|exit code 139|0xC0000005/ },
  { words: "abort", number: 6, pattern: /Aborted|signal 6\b|exit code 134/ },
  { words: "illegal instruction", number: 4, pattern: /Illegal instruction|signal 4\b|exit code 132/ },
  { words: "bus error", number: 7, pattern: /Bus error|signal 7\b|exit code 135/ },
  { words: "arithmetic exception", number: 8, pattern: /Floating point exception|signal 8\b|exit code 136/ },
  { words: "stack overflow", pattern: /0xC00000FD/ },
];

export function signalIn(text: string): FatalSignal | undefined {
  return SIGNALS.find(({ pattern }) => pattern.test(text));
}

/** Higher ones are a program's own: clang's driver exits with 254 for any signal in its front end. */
export function signalOfStatus(status = 0): number | undefined {
  return status > 128 && status < 160 ? status - 128 : undefined;
}

/** A compiler with no driver cannot say which signal ended it, so a line in nvcc's words is added for the log rules. */
export function withSignal(output: string, [program = ""]: string[], status: number | undefined): string {
  const signal = signalOfStatus(status);
  // The shell through which nvcc starts a stage prints the signal's name alone, which names no compiler.
  const isTold = output.split("\n").some((line) => line.includes(":") && signalIn(line));
  return signal && !isTold ? `${output}'${baseName(program)}' died due to signal ${signal}\n` : output;
}
