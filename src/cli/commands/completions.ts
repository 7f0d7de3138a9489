import { Argument } from "commander";
import type { Command } from "../arguments.js";
import type { Shell } from "../completions.js";
import { show } from "../output.js";

const SHELLS: Shell[] = ["bash", "zsh", "fish"];

export function defineCompletions(program: Command): void {
  program
    .command("completions")
    .description("print the completion script for a shell")
    .addArgument(new Argument("<shell>", "whose script to print").choices(SHELLS))
    .option("--json", "print the script inside JSON")
    .examples(
      "completions bash > ~/.local/share/bash-completion/completions/faultscene",
      'completions zsh > "$fpath[1]/_faultscene"',
      "completions fish > ~/.config/fish/completions/faultscene.fish",
    )
    .action(async (shell: Shell, options: { json?: boolean }) => {
      const { completionScript } = await import("../completions.js");
      show({ shell, script: completionScript(program, shell) }, options, ({ script }) => script);
    });
}
