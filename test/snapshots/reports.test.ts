/** The whole report of every recorded input. After an intended change, run this with `-u` and read the diff. */

import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { readSite } from "../../scripts/sass/kept-site.js";
import { explain, type Report, redactReport, renderTerminal } from "../../src/index.js";
import { fixture, ROOT } from "../support/cli.js";
import { DEMO_SCENE } from "../support/driver.js";
import { ascendScene, unpacked } from "../support/scenes.js";
import { diagnoseInWords } from "../vendors/nvidia/explain/analysis/truth.js";

const filesIn = (folder: string, pattern: RegExp) =>
  readdirSync(fixture(folder), { recursive: true, encoding: "utf8" })
    .filter((name) => pattern.test(name))
    .map((name) => `${folder}/${name}`);

const RECORDED = [
  ...filesIn("cores", /\.gz$/),
  ...filesIn("scenes", /\.gz$/),
  ...filesIn("format-1", /\.(?:gz|zip)$/),
  ...filesIn("logs", /\.log$/),
  ...filesIn("jobs/recorded", /^[^/]+$/),
  ...filesIn("compilers", /stderr\.txt$/),
  ...filesIn("triton", /\.log\.gz$/),
];

const INPUTS: [string, () => string][] = [
  ...RECORDED.map((name): [string, () => string] => [
    name.replace(/(?:\.tar|\.log)?\.\w+$/, "").replaceAll("/", "-"),
    () => (name.endsWith(".tar.gz") ? unpacked(fixture(name)) : fixture(name)),
  ]),
  ["demo", () => DEMO_SCENE],
  ["ascend", ascendScene],
];

/** Lists of plain values stay on one line, so that a diff can be read. */
const json = (value: unknown) =>
  `${JSON.stringify(value, (_, each) => (typeof each === "bigint" ? `${each}` : each), 1).replace(/\[\n[^[\]{}]*\]/g, (list) => list.replace(/\n */g, " "))}\n`;

async function views(report: Report): Promise<string> {
  const shared = await Promise.all((["symbols", "minimal"] as const).map((level) => redactReport(report, level)));
  return [report, ...shared].map((each) => renderTerminal(each)).join(`\n${"=".repeat(80)}\n\n`);
}

test.each(INPUTS)("%s", async (name, pathOf) => {
  const path = pathOf();
  const report = await explain([path], { localSources: false });
  // The Ascend scene is written anew for each run.
  if (name === "ascend") for (const finding of report.findings) finding.time = undefined;
  const portable = (text: string) => text.replaceAll(path, "INPUT").replaceAll(ROOT, "");
  const placeless: Report = JSON.parse(portable(JSON.stringify(report)));
  await expect(json(placeless)).toMatchFileSnapshot(join("reports", `${name}.json`));
  await expect(portable(await views(report))).toMatchFileSnapshot(join("reports", `${name}.txt`));
});

test("the diagnosis of each recorded fault", async () => {
  const diagnoses = filesIn("causes/sites", /\.br$/).map((name) => [
    basename(name, ".br"),
    diagnoseInWords(readSite(fixture(name)).site),
  ]);
  await expect(json(Object.fromEntries(diagnoses))).toMatchFileSnapshot(join("reports", "diagnoses.json"));
});
