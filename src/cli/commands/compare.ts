import { writeFileSync } from "node:fs";
import { InvalidArgumentError, Option } from "commander";
import type { CompareOptions } from "../../compare/compare.js";
import { TOLERANCE_SETS } from "../../model/comparison.js";
import { type Command, repeated } from "../arguments.js";
import { EXIT_CHECK_FAILED, show } from "../output.js";
import { checkOutputFile } from "../output-file.js";
import { withProgress } from "../progress.js";

function tolerance(text: string): number {
  const value = Number(text.trim() || Number.NaN);
  if (!(value >= 0 && Number.isFinite(value))) throw new InvalidArgumentError("It must be a number, 0 or more.");
  return value;
}

export function defineCompare(program: Command): void {
  program
    .command("compare")
    .description("compare tensors: where the error jumps, and its pattern; exits 1 if they differ")
    .argument("<a>", "the results under test: .npy, .npz, .safetensors, .pt, an Ascend dump, a scene, or a folder")
    .argument("<b>", "the reference, of any of those kinds; tensors are matched by name")
    .addOption(
      new Option("--tolerance <set>", "whose tolerances for each dtype: torch.testing's or Triton-Ascend's")
        .choices(TOLERANCE_SETS)
        .default("torch"),
    )
    .option("--rtol <number>", "the relative tolerance, in place of the dtype's", tolerance)
    .option("--atol <number>", "the absolute tolerance, in place of the dtype's", tolerance)
    .option("--only <name>", "compare only this tensor; takes *, and may be repeated", repeated)
    .option("--dtype <name>", "the dtype of a file with no header, such as output.bin: float16, int32, …")
    .option("--html <file>", "also write a page with a map of the errors")
    .option("--json", "print the comparison as JSON")
    .examples(
      "compare out.npy expected.npy",
      "compare npu/ gpu/ --tolerance ascend",
      "compare new.pt old.safetensors --only 'layers.0.*' --html errors.html",
    )
    .action(async (a: string, b: string, options: CompareOptions & { html?: string; json?: boolean }) => {
      if (options.html !== undefined) checkOutputFile(options.html, "page");
      const { compare } = await import("../../compare/compare.js");
      const { renderComparison } = await import("../../render/terminal/comparison.js");
      const maps = options.html !== undefined;
      const comparison = await withProgress((onProgress) => compare(a, b, { ...options, maps, onProgress }));
      show(comparison, options, renderComparison);
      if (options.html !== undefined) {
        const { renderComparisonPage } = await import("../../render/html/comparison.js");
        writeFileSync(options.html, renderComparisonPage(comparison));
      }
      if (!comparison.agree) process.exitCode = EXIT_CHECK_FAILED;
    });
}
