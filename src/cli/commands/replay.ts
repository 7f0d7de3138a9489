import type { Command } from "commander";

export function defineReplay(program: Command): void {
  program.command("replay");
}
