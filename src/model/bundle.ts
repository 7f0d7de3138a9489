/** A bundle: a zip of a redacted report, its views, and the evidence that its level allows. */
import * as v from "valibot";
import { Count, ShareLevel } from "./common.js";

export const BUNDLE_FORMAT = 1;

export const BUNDLE_PATHS = {
  index: "bundle.json",
  report: "report.json",
  markdown: "report.md",
  page: "report.html",
  scene: "scene",
  reduced: "reduced",
};

/** `bundle.json`. It names no withheld file, since a name can be a secret too. Fields are only ever added. */
export const BundleIndex = v.object({
  faultsceneBundle: Count,
  /** The release that wrote it. */
  writer: v.string(),
  share: ShareLevel,
});
export type BundleIndex = v.InferOutput<typeof BundleIndex>;

/** The projects whose bug reports the Markdown can be shaped for. */
export const PROJECTS = ["scale", "triton-ascend", "triton", "pytorch", "llvm", "generic"] as const;
export type Project = (typeof PROJECTS)[number];

/** As much of a reduced compiler crash as a level allows. */
export interface SharedReduction {
  command?: string[];
  /** The source first, then its script, the compiler's output and what else the script needs. Or none. */
  files: { name: string; text: string }[];
  checkedBy?: string;
  doubt?: string;
}

/** A part of the report or a file that stayed out, and the lowest level that would hold it, if any would. */
export interface Withheld {
  what: string;
  needs?: ShareLevel;
  /** Why no level holds it. */
  reason?: string;
}

/** What `bundle` did, or under `--dry-run` would do. */
export interface BundleSummary {
  share: ShareLevel;
  /** Absent in a dry run. */
  out?: string;
  bytes?: number;
  /** `masked` counts the private strings that were overwritten in the file. */
  files: { path: string; role: string; bytes: number; masked: number }[];
  /** The kinds of fact that the report holds. */
  included: string[];
  withheld: Withheld[];
  /** How many of each kind of private string were taken out of the report and the files. */
  removed: Record<string, number>;
  notes: string[];
  /** Every text of the report and the manifest. The page and the Markdown are made from these alone. */
  texts: { field: string; texts: string[] }[];
}

export function allows(level: ShareLevel, needed: ShareLevel): boolean {
  return ShareLevel.options.indexOf(needed) <= ShareLevel.options.indexOf(level);
}
