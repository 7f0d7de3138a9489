import type { Command } from "commander";

export function defineProfile(program: Command): void {
  program.command("profile");
}
