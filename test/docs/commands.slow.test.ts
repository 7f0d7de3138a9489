/** Runs the commands and the JavaScript that the manual shows, each block in a new folder of sample files. */
import { spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { BIN, bareEnv, ROOT, scratch } from "../support/cli.js";
import { describeWith } from "../support/needs.js";
import { BLOCKS, type Block, commandsOf } from "./pages.js";
import { samplesIn } from "./samples.js";

/** These work from files alone, so they run even in a block that needs an accelerator. */
const FROM_FILES = /^faultscene (?:explain|tensors|bundle|group|compare)\b/;

function scriptOf(block: Block): string {
  if (block.language === "js") return block.needs ? "" : "node example.mjs";
  const needsAccelerator = /gpu|npu|rocm/.test(block.needs ?? "");
  return commandsOf(block)
    .filter(
      (line) =>
        !block.needs ||
        (needsAccelerator && FROM_FILES.test(line) && !line.includes("://") && samplesIn(line).length > 0),
    )
    .map((line) => line.replace(/#.*exits (\d+).*/, "&& exit 99 || [ $$? = $1 ]"))
    .join("\n");
}

for (const block of BLOCKS.filter(({ language }) => language === "sh" || language === "js")) {
  const script = scriptOf(block);
  const shown = block.language === "js" ? block.text : script;
  if (!script) continue;
  const samples = samplesIn(shown);
  describeWith(
    Object.assign({}, ...samples.map(({ programs }) => programs)),
    `${block.page}:${block.line}`,
    (programs) => {
      test("runs", () => {
        const cwd = scratch();
        for (const { path, make } of samples) {
          mkdirSync(dirname(join(cwd, path)), { recursive: true });
          make(join(cwd, path));
        }
        if (block.language === "js") {
          writeFileSync(join(cwd, "example.mjs"), block.text);
          mkdirSync(join(cwd, "node_modules"));
          symlinkSync(ROOT, join(cwd, "node_modules/faultscene"));
        }
        const bin = scratch();
        for (const [name, path] of Object.entries(programs)) {
          writeFileSync(join(bin, name), `#!/bin/sh\nexec '${path}' "$@"\n`, { mode: 0o755 });
        }
        const env = { ...bareEnv(cwd), PATH: [dirname(BIN), bin, process.env.PATH].join(":") };
        const { status, stderr } = spawnSync("bash", ["-exo", "pipefail", "-c", script], {
          cwd,
          env,
          input: "",
          encoding: "utf8",
        });
        expect(status, stderr.slice(-2000)).toBe(0);
      });
    },
  );
}
