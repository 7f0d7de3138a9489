/**
 * The command is built into two CommonJS bundles, which start much faster than a tree of modules: `help` lacks the
 * jobs, and `commands` comes with V8's bytecode for the commonest of them.
 */
import { Script } from "node:vm";

export interface CodeBundle {
  filename: string;
  source: string;
  bytecode?: Buffer;
}

const HELP_WORDS = ["help", "--help", "-h", "--version", "-V"];

export function bundleFor([first = "help"]: string[]): "help.cjs" | "commands.cjs" {
  return HELP_WORDS.includes(first) ? "help.cjs" : "commands.cjs";
}

/** Loading bytecode costs by its size, so `run`, which delays a program, has a small one of its own. */
export function bytecodeFor(words: string[]): string {
  return words[0] === "run" ? "run" : bundleFor(words).replace(".cjs", "");
}

/** Bytecode is good only for the Node.js that made it. */
export function bytecodeFile(name: string): string {
  return `${name}.${process.platform}-${process.arch}-${process.version}.bytecode`;
}

/** `load` serves the bundle's calls to `require`. */
export function runBundle({ filename, source, bytecode }: CodeBundle, load: (name: string) => unknown): Script {
  const script = new Script(`(function (require, __filename) {${source}\n})`, { filename, cachedData: bytecode });
  script.runInThisContext()(load, filename);
  return script;
}
