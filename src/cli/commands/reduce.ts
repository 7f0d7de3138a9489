import type { ReduceOptions } from "../../reduce/reduce.js";
import { InputError } from "../../util/errors.js";
import { byteSize, type Command, positiveInteger, positiveNumber } from "../arguments.js";
import { show } from "../output.js";
import { withProgress } from "../progress.js";
import { interruptible } from "../signals.js";

type ReduceFlags = ReduceOptions & { timeout?: number; memory?: number; json?: boolean };

export function defineReduce(program: Command): void {
  program
    .command("reduce")
    .description("shrink a compiler crash to a few lines, and scrub them of names and constants")
    .usage("[options] --out DIR (SCENE | FILE.sh | -- COMPILER ARGS…)")
    .argument("<input...>", "a scene, a bundle, clang's crash script, a compiler command, or with --test a source file")
    .requiredOption("--out <dir>", "where to write reduced.<ext>, reproduce.sh and compiler-output.txt")
    .option("--jobs <n>", "compiler runs at a time (default: one for each core)", positiveInteger)
    .option("--test <script>", "keep the sources for which this exits 0, in place of those that crash the same way")
    .option("--trust", "run the command of a scene that was recorded elsewhere")
    .option("--timeout <seconds>", "limit for each run (default: ten times the first run, at least 5)", positiveNumber)
    .option("--memory <size>", "limit for each run (default: 8G)", byteSize)
    .option("--json", "print the result as JSON")
    .examples(
      "reduce --out small faultscene/clang-20261225-0535",
      "reduce --out small /tmp/solver-728d7e.sh",
      "reduce --out small -- clang++ -std=c++20 -O2 -c solver.cpp",
      "reduce --out small --test ./miscompiles.sh solver.c",
    )
    .action(async (words: string[], { timeout, memory, ...flags }: ReduceFlags) => {
      const [path = ""] = words;
      if (words.length > 1 && !process.argv.includes("--")) {
        throw new InputError("give one scene or script, or put `--` before a compiler command");
      }
      const { reduce } = await import("../../reduce/reduce.js");
      const { renderReduction } = await import("../../render/terminal/reduction.js");
      const options = { ...flags, timeoutSeconds: timeout, memoryBytes: memory };
      const input = words.length > 1 ? { command: words } : { path };
      const result = await withProgress((onProgress) =>
        interruptible((signal) => reduce(input, { ...options, signal, onProgress })),
      );
      show(result, flags, renderReduction);
    });
}
