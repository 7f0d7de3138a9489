import type { Command } from "commander";

export function defineCompare(program: Command): void {
  program.command("compare");
}
