/** `npm run release -- [--out DIR] [--node PATH]…` builds an executable and a wheel with each Node.js, or with this one. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { messageOf } from "../src/util/errors.js";
import { buildExecutable } from "./package/executable.js";
import { isSupported, runtimeAt } from "./package/runtime.js";
import { buildWheel } from "./package/wheel.js";

const {
  out = "release",
  node = [process.execPath],
  unsupported,
} = parseArgs({
  options: { out: { type: "string" }, node: { type: "string", multiple: true }, unsupported: { type: "boolean" } },
}).values;

if (!unsupported && !isSupported(process.versions.node, new Date())) {
  console.error(
    `Node.js ${process.version} gets no more security fixes: build with one that does, or give --unsupported`,
  );
  process.exit(1);
}

mkdirSync(out, { recursive: true });
const work = mkdtempSync(join(tmpdir(), "faultscene-release-"));
try {
  for (const runtime of node.map(runtimeAt)) {
    const executable = await buildExecutable(runtime, out, work);
    writeFileSync(join(out, "third-party-licences.txt"), executable.licences);
    console.log(executable.path);
    console.log(await buildWheel(executable, out));
  }
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
} finally {
  rmSync(work, { recursive: true });
}
