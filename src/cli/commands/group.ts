import type { Command } from "../arguments.js";
import { otlpOption } from "../otlp-option.js";
import { show } from "../output.js";
import { withProgress } from "../progress.js";

export function defineGroup(program: Command): void {
  program
    .command("group")
    .summary("sort many scenes and logs by signature")
    .description(
      "Count the faults in many scenes, bundles and logs by signature, and point out a failing device or host.",
    )
    .argument("<path...>", "scenes, bundles, logs, or folders and archives of them")
    .addOption(otlpOption())
    .option("--json", "print the result as JSON")
    .examples("group /shared/faultscene", "group slurm-*.out --json", "group scenes/ --otlp http://collector:4318")
    .action(async (paths: string[], options: { otlp?: URL; json?: boolean }) => {
      const { survey } = await import("../../group/occurrences.js");
      const { groupingOf } = await import("../../group/group.js");
      const { renderGrouping } = await import("../../render/terminal/group.js");
      const found = await withProgress((onProgress) => survey(paths, onProgress));
      show(groupingOf(found), options, renderGrouping);
      if (options.otlp) await (await import("../../group/otlp.js")).sendOtlp(options.otlp, found.occurrences);
    });
}
