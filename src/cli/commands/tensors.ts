import { Option } from "commander";
import type { ExportOptions } from "../../export/export-tensors.js";
import { EXPORT_FORMATS } from "../../model/choices.js";
import type { Command } from "../arguments.js";
import { show } from "../output.js";
import { withProgress } from "../progress.js";

export function defineTensors(program: Command): void {
  program
    .command("tensors")
    .description("save a scene's buffers, a dump's tensors or a log's device prints for NumPy and PyTorch")
    .argument("<path>", "a scene, a bundle, an Ascend dump, a log, a file of tensors, or a folder of them")
    .requiredOption("--out <dir>", "the folder to write to, one file a tensor")
    .addOption(
      new Option("--format <format>", "npy holds bfloat16 and float8 as float32; safetensors keeps them")
        .choices(EXPORT_FORMATS)
        .default("npy"),
    )
    .option("--json", "print the list of files as JSON")
    .examples(
      "tensors faultscene/read_pages-20261225-0535 --out buffers",
      "tensors train.log --out prints --format safetensors",
    )
    .action(async (path: string, options: ExportOptions & { json?: boolean }) => {
      const { exportTensors } = await import("../../export/export-tensors.js");
      const { renderTensorExport } = await import("../../render/terminal/tensor-export.js");
      const saved = await withProgress((onProgress) => exportTensors(path, { ...options, onProgress }));
      show(saved, options, renderTensorExport);
    });
}
