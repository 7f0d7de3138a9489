import type { Command } from "commander";

export function defineGroup(program: Command): void {
  program.command("group");
}
