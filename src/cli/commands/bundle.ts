import { Option } from "commander";
import type { BundleOptions } from "../../bundle/bundle.js";
import { PROJECTS, type Project } from "../../model/bundle.js";
import { ShareLevel } from "../../model/common.js";
import { InputError } from "../../util/errors.js";
import type { Command } from "../arguments.js";
import { show } from "../output.js";
import { checkOutputFile } from "../output-file.js";
import { withProgress } from "../progress.js";
import { interruptible } from "../signals.js";

type BundleFlags = BundleOptions & { dryRun?: boolean; for?: Project; json?: boolean };

const LEVELS = `
Levels, each adding to the last:
  minimal  category, error text, versions and hardware; your own names are replaced
  symbols  kernel and function names, stacks, shapes, registers
  code     machine code, source lines, IR and reproducers
  data     buffers, on-chip memory, cores, the log and the command line
A compiler crash is reduced and scrubbed first. That source needs a level only for the original text that it keeps.
Every level removes tokens, keys, user and host names, home paths and network addresses.`;

export function projectOption(): Option {
  return new Option("--for <project>", "whose issue form the Markdown follows (default: guessed)").choices(PROJECTS);
}

export function defineBundle(program: Command): void {
  program
    .command("bundle")
    .description("make one file to attach to a bug report, and say what it gives away")
    .argument("<scene>", "a scene, or a folder that reduce wrote; of a log or core, only the report is bundled")
    .option("--out <file.zip>", "the zip to write")
    .addOption(new Option("--share <level>", "how much it holds").choices(ShareLevel.options).default("symbols"))
    .option("--dry-run", "print what would go in, and write nothing")
    .addOption(projectOption())
    .option("--local-sources", "read source lines that the scene lacks from this machine's disk")
    .option("--no-reduce", "do not run the compiler to reduce its crash to a few lines")
    .option("--json", "print what went in as JSON")
    .addHelpText("after", LEVELS)
    .examples("bundle SCENE --out report.zip", "bundle SCENE --share data --dry-run")
    .action(async (scene: string, options: BundleFlags) => {
      if (!options.out && !options.dryRun) throw new InputError("bundle needs --out FILE.zip, or --dry-run");
      if (options.out && !options.dryRun) checkOutputFile(options.out, "bundle");
      const { bundle } = await import("../../bundle/bundle.js");
      const { renderBundleSummary } = await import("../../render/terminal/bundle.js");
      const { share, localSources, reduce, for: project } = options;
      const out = options.dryRun ? undefined : options.out;
      const summary = await withProgress((onProgress) =>
        bundle(scene, { share, out, project, localSources, reduce, interruptible, onProgress }),
      );
      show(summary, options, renderBundleSummary);
    });
}
