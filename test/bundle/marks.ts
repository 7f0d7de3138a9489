/** The marks that the tests plant as secrets, and a search for them in every byte of a bundle. */
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openZip } from "../../src/formats/archive/zip.js";
import { fileSource } from "../../src/formats/bytes.js";
import { allows } from "../../src/model/bundle.js";
import type { ShareLevel } from "../../src/model/common.js";
import { bareEnv, faultscene, scratch } from "../support/cli.js";

/** The lowest level that may hold each mark. */
const MARKS: Record<string, ShareLevel | "none"> = {
  marktoken: "none",
  markkey: "none",
  markuser: "none",
  markhost: "none",
  markjob: "none",
  markfolder: "none",
  "192.0.2.77": "none",
  markkernel: "symbols",
  markargument: "symbols",
  markvariable: "symbols",
  markfunction: "symbols",
  markfile: "symbols",
  markline: "code",
  markcomment: "code",
  marktensor: "data",
  "1987654321": "data",
  marklog: "data",
  markword: "data",
  markvalue: "data",
};

// Put together here, so that no scanner takes this file for a leak.
export const TOKEN = ["hf", "marktoken0123456789abcdef"].join("_");
export const MARKED_ARGUMENTS = ["--api-key", "markkey123456", "--prompt", "markword"];

/** A working folder inside a home folder, and the variables of the user who lives there. */
export function markedPlace() {
  const home = join(scratch(), "home/markuser");
  const cwd = join(home, "markfolder");
  mkdirSync(cwd, { recursive: true });
  const env = {
    ...bareEnv(home),
    HF_TOKEN: TOKEN,
    NCCL_DEBUG_SUBSYS: "markvalue",
    MASTER_ADDR: "markhost.example.com",
    SLURM_JOB_ID: "markjob1",
  };
  return { cwd, env };
}

export async function filesIn(zip: string): Promise<Record<string, Buffer>> {
  const files: Record<string, Buffer> = {};
  for (const entry of (await openZip(fileSource(zip))).entries) {
    const source = await entry.open();
    files[entry.path] = source.read(0, source.size);
  }
  return files;
}

/** The bytes as they are, and with each encoding undone that a page, JSON or a listing might use. */
function readings(bytes: Buffer): string[] {
  const text = bytes.toString("latin1");
  const decoded = (runs: RegExp, encoding: BufferEncoding, shifts: number[]) =>
    (text.match(runs) ?? []).flatMap((run) => shifts.map((by) => Buffer.from(run.slice(by), encoding).toString()));
  const character = (radix: number) => (_: string, code: string) => String.fromCharCode(Number.parseInt(code, radix));
  return [
    text,
    text.replaceAll("\0", ""),
    text.replace(/<\/?[a-z]+>/g, "").replace(/&#(\d+);/g, character(10)),
    text.replace(/(?:%|\\x|\\u00|&#x)([\da-f]{2});?/gi, character(16)),
    ...decoded(/[\w+/-]{12,9999}/g, "base64", [0, 1, 2, 3]),
    ...decoded(/[\da-f]{12,9999}/gi, "hex", [0, 1]),
  ];
}

export function marksIn(bytes: Buffer): string[] {
  const all = readings(bytes).join("\n").toLowerCase();
  return Object.keys(MARKS).filter((mark) => all.includes(mark));
}

/**
 * Bundles a scene, as someone who has none of its secrets in their own environment.
 * `leaks` are marks above that level, and `missing` are those of `planted` that the level should have kept.
 */
export async function bundleAndSearch(scene: string, level: ShareLevel, planted: string[]) {
  const zip = join(scratch(), "report.zip");
  const done = faultscene(["bundle", scene, "--share", level, "--out", zip, "--json"]);
  if (done.status !== 0) throw new Error(done.stderr);
  const files = Object.entries({ ...(await filesIn(zip)), "the zip itself": readFileSync(zip) });
  const found = files.flatMap(([path, bytes]) => marksIn(bytes).map((mark) => ({ path, mark })));
  const isAllowed = (mark: string) => MARKS[mark] !== "none" && allows(level, MARKS[mark]);
  return {
    leaks: found.filter(({ mark }) => !isAllowed(mark)).map(({ mark, path }) => `${mark} in ${path}`),
    missing: planted.filter((mark) => isAllowed(mark) && !found.some((each) => each.mark === mark)),
    unclassified: JSON.parse(done.stdout).withheld.filter(({ what, reason }) => reason || /unclassified/.test(what)),
  };
}
