import type { Command } from "commander";
import { examples } from "../arguments.js";
import { show } from "../output.js";

export function defineExplain(program: Command): void {
  program
    .command("explain")
    .description("explain scenes, bundles, cores, dumps, logs, or folders of them")
    .argument("<path...>", "what to explain; - reads a log from stdin")
    .option("--json", "print the report as JSON")
    .addHelpText("after", examples("explain job.log", "explain faultscene/ --json"))
    .action(async (paths: string[], options: { json?: boolean }) => {
      const { explain } = await import("../../explain/explain.js");
      const { renderTerminal } = await import("../../render/terminal.js");
      show(await explain(paths), options, renderTerminal);
    });
}
