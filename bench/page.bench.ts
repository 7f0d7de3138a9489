/** Makes, opens and bundles the page of a 256 MiB scene: the demo's, with its output grown to random floats. */
import { cpSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { findProgram } from "../src/host/files.js";
import { packagePath } from "../src/host/installation.js";
import { readManifest } from "../src/scene/open.js";
import { FAULTSCENE, median, race } from "./measure.js";
import { scratch } from "./scratch.js";

const SCENE_BYTES = 256 << 20;
const OUTPUT_BYTES = 8192;
const ROUNDS = 3;

function grow(scene: string): void {
  const output = readManifest(scene).files.find(({ path }) => path.endsWith(`-${OUTPUT_BYTES}.bin`));
  if (!output) throw new Error("the demo's scene has no output buffer");
  writeFileSync(
    join(scene, output.path),
    new Float32Array(SCENE_BYTES / 4).map(() => Math.random() - Math.random()),
  );
  const probe = readFileSync(join(scene, "probe.json"), "utf8");
  writeFileSync(join(scene, "probe.json"), probe.replace(`"bytes":${OUTPUT_BYTES},`, `"bytes":${SCENE_BYTES},`));
}

/** From the request to the first frame that has been drawn. */
async function millisecondsToOpen(file: string): Promise<number> {
  const browser = await chromium.launch({ executablePath: findProgram("chromium", process.env) });
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const page = await browser.newPage();
    await page.goto(pathToFileURL(file).href);
    times.push(
      await page.evaluate(
        "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))",
      ),
    );
  }
  await browser.close();
  return median(times);
}

const folder = scratch();
const [scene, page, zip] = [join(folder, "scene"), join(folder, "report.html"), join(folder, "report.zip")];
cpSync(packagePath("assets/demo/scene"), scene, { recursive: true });
grow(scene);
const commands = {
  "explain --html": [FAULTSCENE, "explain", scene, "--html", page],
  "bundle --share symbols": [FAULTSCENE, "bundle", scene, "--out", zip],
  "bundle --share data": [FAULTSCENE, "bundle", scene, "--share", "data", "--out", zip],
  "tar | gzip -1": ["sh", "-c", 'tar -C "$0" -cf - . | gzip -1 >"$0.tgz"', scene],
};
for (const [name, { seconds, cpuSeconds, peakMegabytes }] of Object.entries(race(commands, ROUNDS))) {
  console.log(`${name}: ${seconds.toFixed(2)} s, ${cpuSeconds.toFixed(2)} CPU s, ${peakMegabytes.toFixed(0)} MB`);
}
console.log(`the page: ${statSync(page).size} bytes, drawn in ${(await millisecondsToOpen(page)).toFixed(0)} ms`);
writeFileSync(page, "<p>empty");
console.log(`an empty page: drawn in ${(await millisecondsToOpen(page)).toFixed(0)} ms`);
