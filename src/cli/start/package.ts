/** The npm package's entry, built as dist/cli.cjs. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bundleFor, bytecodeFile, bytecodeFor, runBundle } from "./bundles.js";

const words = process.argv.slice(2);
const filename = join(__dirname, bundleFor(words));
const bytecodePath = join(__dirname, bytecodeFile(bytecodeFor(words)));
const bytecode = existsSync(bytecodePath) ? readFileSync(bytecodePath) : undefined;
const script = runBundle({ filename, source: readFileSync(filename, "utf8"), bytecode }, require);

// V8 compiles a function at its first call, so the build runs some jobs and keeps what they have compiled.
if (process.env.FAULTSCENE_SAVE_BYTECODE) {
  process.on("exit", () => writeFileSync(bytecodePath, script.createCachedData()));
}
