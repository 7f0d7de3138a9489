/** `npm run bench [NAME…]` runs each `*.bench.ts` beside this file in a process of its own. */
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";

const SUFFIX = ".bench.ts";
const folder = fileURLToPath(new URL(".", import.meta.url));
const known = readdirSync(folder)
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));
const asked = process.argv.slice(2);
const unknown = asked.filter((name) => !known.includes(name));
if (unknown.length > 0) {
  console.error(`no benchmark named ${unknown.join(", ")}; there are: ${known.join(", ")}`);
  process.exit(2);
}
for (const name of asked.length > 0 ? asked : known) {
  console.log(`\n## ${name}`);
  const { status } = spawnSync(process.execPath, [...process.execArgv, folder + name + SUFFIX], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}
