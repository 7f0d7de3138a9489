import type { ReplayOptions } from "../../replay/replay.js";
import { type Command, positiveNumber, repeated } from "../arguments.js";
import { EXIT_CHECK_FAILED, show } from "../output.js";
import { withProgress } from "../progress.js";
import { cleanUpOnStop } from "../signals.js";

const MAX_TIMEOUT_SECONDS = 86_400;

type ReplayFlags = ReplayOptions & { timeout?: number; json?: boolean };

export function defineReplay(program: Command): void {
  program
    .command("replay")
    .summary("launch the faulting kernel alone")
    .description(
      "Launch a scene's kernel alone, on its saved inputs. Exits 0 if the same fault came back, and 1 if not.",
    )
    .argument("<scene>", "a scene's folder, or a bundle of level data")
    .option("--set <assignment>", "change an element or a scalar first; may be repeated", repeated)
    .option("--kernel <file>", "run this cubin or PTX in place of the recorded code")
    .option("--sanitize", "run it under compute-sanitizer")
    .option(
      "--timeout <seconds>",
      "when a kernel counts as hung (default: 60; 5 for a hang; 600 with --sanitize)",
      positiveNumber,
    )
    .option("--trust", "run a scene that was recorded elsewhere; it holds machine code")
    .option("--json", "print the result as JSON")
    .examples(
      "replay faultscene/read_pages-20261225-0535",
      "replay <scene> --set 'page_table[37]=3'",
      "replay <scene> --kernel fixed.cubin --sanitize",
      "replay report.zip --trust",
    )
    .action(async (path: string, options: ReplayFlags) => {
      const { replay } = await import("../../replay/replay.js");
      const { renderReplay } = await import("../../render/terminal/replay.js");
      cleanUpOnStop();
      const timeoutSeconds = options.timeout && Math.min(options.timeout, MAX_TIMEOUT_SECONDS);
      const result = await withProgress((onProgress) => replay(path, { ...options, timeoutSeconds, onProgress }));
      show(result, options, renderReplay);
      if (!result.reproduced) process.exitCode = EXIT_CHECK_FAILED;
    });

  program
    .command("replay-worker <plan> <outcome>", { hidden: true })
    .action(async (plan: string, outcome: string) =>
      (await import("../../vendors/nvidia/replay/worker.js")).runWorker(plan, outcome),
    );
}
