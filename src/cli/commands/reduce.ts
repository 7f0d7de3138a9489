import type { Command } from "commander";

export function defineReduce(program: Command): void {
  program.command("reduce");
}
