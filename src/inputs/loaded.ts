/** The platforms' readers and rules, loaded once and only when they are needed. */
import { Scanner } from "../logs/scan.js";
import type { Reader } from "../platform/reader.js";
import { oldReportRule } from "./old-report.js";
import { platforms } from "./platforms.js";
import { resultLineRule } from "./result-line.js";

let readers: Promise<Reader[]> | undefined;
let scanner: Promise<Scanner> | undefined;

export function loadReaders(): Promise<Reader[]> {
  readers ??= Promise.all(platforms.flatMap((platform) => platform.reader?.() ?? []));
  return readers;
}

export function loadScanner(): Promise<Scanner> {
  scanner ??= Promise.all(platforms.flatMap((platform) => platform.logRules?.() ?? [])).then(
    (lists) => new Scanner([...lists.flat(), resultLineRule, oldReportRule]),
  );
  return scanner;
}
