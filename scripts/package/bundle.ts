/** How the command and its entries are bundled. */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type BuildOptions, build, type Metafile, type Plugin } from "esbuild";

export const manifest = JSON.parse(readFileSync("package.json", "utf8")) as {
  version: string;
  description: string;
  license: string;
};

/** Each command imports its job dynamically, and `--help` runs none. */
export const withoutJobs: Plugin = {
  name: "without-jobs",
  setup: ({ onResolve }) =>
    onResolve({ filter: /./ }, ({ kind }) => (kind === "dynamic-import" ? { external: true } : undefined)),
};

export async function bundle(entry: string, outfile: string, options: BuildOptions = {}): Promise<Metafile> {
  const { metafile } = await build({
    ...options,
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: "node",
    target: "node20",
    format: "cjs",
    external: ["koffi"],
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "bundleUrl", BUNDLED_VERSION: JSON.stringify(manifest.version) },
    banner: { js: '"use strict"; const bundleUrl = require("node:url").pathToFileURL(__filename).href;' },
    // Names and short lines are kept for stack traces.
    minifyWhitespace: true,
    lineLimit: 200,
    legalComments: "none",
    metafile: true,
    logLevel: "warning",
  });
  // ASCII is read three times as fast, and esbuild escapes the rest everywhere but in patterns and tagged templates.
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  writeFileSync(outfile, readFileSync(outfile, "utf8").replace(/[\u0080-\uffff]/g, escaped));
  return metafile;
}

/** The licence of each package that has code in a bundle. */
export function licencesOf({ inputs }: Metafile): string {
  const folders = Object.keys(inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  return [...new Set(folders)].sort().map(licenceOf).join("\n");
}

export function licenceOf(folder: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => /^(?:licen[cs]e|notice)/i.test(file));
  const texts = files.map((file) => readFileSync(join(folder, file), "utf8"));
  return [`==== ${name} ${version} (${license}) ====\n`, ...texts].join("\n");
}
