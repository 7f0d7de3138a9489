import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeFolders } from "../../host/make-folders.js";
import type { ApiResult } from "../../model/api.js";
import { InputError } from "../../util/errors.js";
import type { Command } from "../arguments.js";
import { show, warn } from "../output.js";

interface ApiFlags {
  scan?: string;
  out?: string;
  json?: boolean;
}

/** A draft that is already there may have been worked on, so it is kept. */
function saveDrafts({ entries }: ApiResult, folder: string): void {
  makeFolders(folder);
  for (const { name, report, wrapper } of entries) {
    for (const [path, text] of [
      [join(folder, `${name}.md`), report],
      [join(folder, `${name}.cpp`), wrapper?.text],
    ] as const) {
      try {
        if (text) writeFileSync(path, text, { flag: "wx" });
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
        warn(`${path} is already there, and was left as it is`);
      }
    }
  }
}

export function defineApi(program: Command): void {
  program
    .command("api")
    .summary("classify a missing CUDA function, and draft its report and wrapper")
    .description("Say what a CUDA name is, whether SCALE and ROCm have it, and draft the report and wrapper for a gap.")
    .argument("[names...]", "functions, types or constants")
    .option("--scan <path>", "list all that a source tree uses, or a program, library or object file imports")
    .option("--out <dir>", "also save each name's drafts, as NAME.md and NAME.cpp")
    .option("--json", "print the result as JSON")
    .examples("api cudaGraphExecUpdate", "api cublasSsyrkx cusparseSgthr --out drafts", "api --scan src/")
    .action(async (names: string[], options: ApiFlags) => {
      const { scan, out } = options;
      if (!scan && names.length === 0) throw new InputError("give a name such as cublasSsyrkx, or --scan PATH");
      if (scan && (names.length > 0 || out)) {
        throw new InputError("--scan takes one path, and neither names nor --out");
      }
      const { classifyApi, scanApi } = await import("../../api/api.js");
      const { renderApi } = await import("../../render/terminal/api.js");
      const result = scan ? scanApi(scan) : classifyApi(names);
      if (out) saveDrafts(result, out);
      show(result, options, renderApi);
    });
}
