import type { Command } from "commander";

export function defineTensors(program: Command): void {
  program.command("tensors");
}
