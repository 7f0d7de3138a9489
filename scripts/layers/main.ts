/** Fails on an import that the layers do not allow, and on a cycle in src/ or in the probe's C. */
import { readdirSync, readFileSync } from "node:fs";
import { layerProblems } from "./layers.js";

const paths = ["src", "probe"]
  .flatMap((root) => readdirSync(root, { recursive: true, encoding: "utf8" }).map((name) => `${root}/${name}`))
  .filter((path) => /\.(?:ts|c|h)$/.test(path));
const problems = layerProblems(new Map(paths.map((path) => [path, readFileSync(path, "utf8")])));
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
