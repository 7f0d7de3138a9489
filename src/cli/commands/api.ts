import type { Command } from "commander";

export function defineApi(program: Command): void {
  program.command("api");
}
