/** The single executable's entry. The bundles run from memory, as if they lay in the unpacked package. */
import { writeSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { join } from "node:path";
import { getRawAsset } from "node:sea";
import { bundleFor, bytecodeFor, runBundle } from "./bundles.js";
import { guessCaller } from "./guess-caller.js";
import { type PackageFiles, unpack } from "./unpack.js";

const asset = (name: string): Buffer => Buffer.from(getRawAsset(name) as ArrayBuffer);
const NOWHERE = "/nonexistent";

function packageRoot(): string {
  const root = unpack(JSON.parse(asset("contents.json").toString()) as PackageFiles, asset);
  if (root) return root;
  writeSync(2, "faultscene: no folder to unpack into, so nothing is recorded and some jobs fail; set XDG_CACHE_HOME\n");
  process.env.FAULTSCENE_DISABLE = "1";
  return NOWHERE;
}

const words = process.argv.slice(2);
if (words[0] === "run") process.env.FAULTSCENE_CALLER ??= guessCaller();
const name = bundleFor(words);
const filename = join(name === "help.cjs" ? NOWHERE : packageRoot(), "dist", name);
const bytecode = asset(`${bytecodeFor(words)}.bytecode`);
runBundle({ filename, source: asset(name).toString(), bytecode: bytecode.length > 0 ? bytecode : undefined }, (id) =>
  isBuiltin(id) ? require(id) : createRequire(filename)(id),
);
