import type { Command } from "commander";

export function defineBundle(program: Command): void {
  program.command("bundle");
}
