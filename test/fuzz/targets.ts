/** What is done with each damaged input. Where a command reads it, that is the whole of the command. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { readCrash } from "../../src/compilers/crash/crash.js";
import { readScript } from "../../src/compilers/reproducer/reproducer.js";
import * as library from "../../src/index.js";
import { Report } from "../../src/model/report.js";
import { readings } from "../../src/reduce/languages.js";
import { renderComparison } from "../../src/render/terminal/comparison.js";
import { renderProfile } from "../../src/render/terminal/profile.js";
import { parseRocminfo, parseScaleinfo } from "../../src/vendors/amd/health/machine.js";
import { parseNpuSmi } from "../../src/vendors/ascend/health/npu-smi.js";

const PLAIN = { colour: false };
const onlyFile = (folder: string) => join(folder, readdirSync(folder)[0]);

export const TARGETS = {
  async explain(folder: string) {
    const report = await library.explain([folder], { localSources: false });
    const failure = report.notes.find((note) => note.startsWith("This report may be incomplete"));
    if (failure) throw new Error(failure);
    // A report that its own schema refuses would make a bundle that cannot be opened.
    v.parse(Report, JSON.parse(JSON.stringify(report)));
    library.renderTerminal(report);
    library.renderHtml(report);
    library.renderMarkdown(await library.redactReport(report, "minimal"));
  },
  async bundle(folder: string) {
    await library.bundle(folder, { share: "data" });
  },
  async compare(folder: string) {
    renderComparison(await library.compare(folder, folder), PLAIN);
  },
  async profile(folder: string) {
    renderProfile(await library.readProfile(folder), PLAIN, 15);
  },
  scan(folder: string) {
    library.scanApi(onlyFile(folder));
  },
  source(folder: string) {
    const file = onlyFile(folder);
    if (file.endsWith(".sh")) return void readScript(file);
    for (const { language, tokens } of readings(file, readFileSync(file, "utf8"))) {
      language.stages[0][0].edits(tokens, new Set());
    }
  },
  toolOutput(folder: string) {
    const text = readFileSync(onlyFile(folder), "utf8");
    for (const parse of [parseNpuSmi, parseRocminfo, parseScaleinfo]) parse(text);
    readCrash(text.split("\n"));
  },
};

export type Target = keyof typeof TARGETS;
