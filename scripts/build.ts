/** Builds dist/: the command's bundles and bytecode, the library with its types, and the report's schema. */
import { execFileSync, spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { bundle, licencesOf, withoutJobs } from "./package/bundle.js";
import { reportSchema } from "./report-schema.js";

/** Their bytecode is kept. */
const TYPICAL_JOBS = [
  ["--help"],
  ["explain", "test/fixtures/cores/misaligned.gz"],
  ["explain", "assets/demo/scene"],
  ["run", "--no-probe", "--", "echo", "done"],
];

rmSync("dist", { recursive: true, force: true });
const [commands] = await Promise.all([
  bundle("src/cli/main.ts", "dist/commands.cjs"),
  bundle("src/cli/main.ts", "dist/help.cjs", { plugins: [withoutJobs] }),
  bundle("src/cli/start/package.ts", "dist/cli.cjs"),
  build({
    entryPoints: ["src/index.ts"],
    outdir: "dist",
    bundle: true,
    splitting: true,
    packages: "external",
    platform: "node",
    target: "node20",
    format: "esm",
    logLevel: "warning",
  }),
]);
for (const job of TYPICAL_JOBS) {
  spawnSync(process.execPath, ["dist/cli.cjs", ...job], { env: { ...process.env, FAULTSCENE_SAVE_BYTECODE: "1" } });
}
writeFileSync("dist/licences.txt", licencesOf(commands));
writeFileSync("dist/report.schema.json", `${JSON.stringify(reportSchema(), null, 2)}\n`);
execFileSync("node_modules/.bin/tsc", ["-p", "tsconfig.build.json"], { stdio: "inherit" });
