/** The platforms' readers and rules, loaded once and only when they are needed. */
import { Scanner } from "../logs/scan.js";
import { structureRules } from "../logs/structure/index.js";
import type { Platform } from "../platform/platform.js";
import type { Reader } from "../platform/reader.js";
import { oldReportRule } from "./old-report.js";
import { platforms } from "./platforms.js";
import { resultLineRule } from "./result-line.js";

export type NamedReader = Reader & { name: string };

let readers: Promise<NamedReader[]> | undefined;
let scanner: Promise<Scanner> | undefined;

export function loadReaders(): Promise<NamedReader[]> {
  const load = ({ name, reader }: Platform) => reader?.().then((one) => ({ ...one, name: `the ${name} reader` })) ?? [];
  readers ??= Promise.all(platforms.flatMap(load));
  return readers;
}

export function loadScanner(): Promise<Scanner> {
  scanner ??= Promise.all(platforms.flatMap((platform) => platform.logRules?.() ?? [])).then(
    (lists) => new Scanner([...lists.flat(), ...structureRules, resultLineRule, oldReportRule]),
  );
  return scanner;
}
