/** One file to attach to a bug report, which holds only what its level allows. */
import { join } from "node:path";
import { explain } from "../explain/explain.js";
import { version } from "../host/installation.js";
import {
  BUNDLE_FORMAT,
  BUNDLE_PATHS,
  type BundleIndex,
  type BundleSummary,
  type Project,
  type SharedReduction,
} from "../model/bundle.js";
import { checkChoice } from "../model/choices.js";
import { ShareLevel } from "../model/common.js";
import { REDUCED_PATHS } from "../model/compiler.js";
import { MANIFEST_NAME, type Manifest } from "../model/manifest.js";
import type { Report } from "../model/report.js";
import { renderHtml } from "../render/html/report.js";
import { projectOf } from "../render/markdown/projects.js";
import { renderMarkdown } from "../render/markdown/report.js";
import { isScene } from "../scene/find.js";
import { openScene, type Scene } from "../scene/open.js";
import { checkPath } from "../util/errors.js";
import { type ChosenFile, chooseFiles, withCoreUnpacked } from "./files.js";
import { textsByField } from "./preview.js";
import { Redactor } from "./redact.js";
import {
  isReducible,
  levelOf,
  type ReducedFolder,
  readReduced,
  reduceScene,
  shareReduced,
  withRecord,
} from "./reduced.js";
import { maskedChunks } from "./scrubber.js";
import { writeZip, type ZipItem } from "./write-zip.js";

export interface BundleOptions {
  /** Default "symbols". */
  share?: ShareLevel;
  /** The zip to write. Without it nothing is written, and the summary says what would be. */
  out?: string;
  /** Whose issue form the Markdown follows. By default, the project that the fault points to. */
  project?: Project;
  /** Whether source lines that the scene lacks may be read from this machine's disk. Default false. */
  localSources?: boolean;
  /** Whether a compiler crash that was recorded here is first reduced, which runs the compiler. Default true. */
  reduce?: boolean;
  /** Runs that reduction, and may stop it early. @internal */
  interruptible?: <Result>(work: (signal: AbortSignal) => Promise<Result>) => Promise<Result>;
  onProgress?: (text: string) => void;
}

type BundleItem = ZipItem & { role: string; masked: number };

/** What `path` holds. `reduced` is a string where a compiler's crash could not be reduced, and says why. */
async function subjectAt(path: string, options: BundleOptions) {
  const {
    localSources = false,
    reduce = true,
    interruptible = (work) => work(new AbortController().signal),
    onProgress,
  } = options;
  checkPath(path, "the path");
  const given = readReduced(path);
  const report = await explain([given ? join(path, REDUCED_PATHS.output) : path], { localSources, onProgress });
  if (given) return { original: withRecord(report, given), scenes: [], reduced: given };
  const scenes = scenesOf(report, path);
  const [scene] = scenes;
  const reduces = reduce && scene && isReducible(scene, report.findings[0]);
  const reduced = reduces ? await interruptible((signal) => reduceScene(scene, signal, onProgress)) : undefined;
  return { original: report, scenes, reduced };
}

/**
 * Bundles a scene, or a folder that `reduce` wrote. Of a folder of scenes it takes the first cause's files, and of a log
 * or core only the report.
 */
export async function bundle(path: string, options: BundleOptions = {}): Promise<BundleSummary> {
  const { share = "symbols", out, onProgress } = options;
  checkChoice("share", share, ShareLevel.options);
  const { original, scenes, reduced } = await subjectAt(path, options);
  const [scene] = scenes;
  const redactor = await Redactor.of(original, scenes, share);
  const { chosen, withheld } = scene
    ? chooseFiles(share === "data" ? await withCoreUnpacked(scene) : scene, share, redactor.scrubber, onProgress)
    : { chosen: [], withheld: [] };
  const reduction = typeof reduced === "object" ? shareReduced(reduced, share, redactor.scrubber) : undefined;
  if (typeof reduced === "object" && reduction?.files.length === 0)
    withheld.push({ what: "the reduced source, which keeps text of the original", needs: levelOf(reduced) });
  const report = redactor.report();
  const files = chosen.map(({ entry }) => entry);
  const manifest = scene && share !== "minimal" ? redactor.manifest({ ...scene.manifest, files }) : undefined;
  const items = [
    ...reportItems(report, share, options.project ?? projectOf(original.findings[0]), chosen, reduction),
    ...(reduction?.files ?? []).map(({ name, text }) => textItem(`${BUNDLE_PATHS.reduced}/${name}`, "reduced", text)),
    ...(manifest ? sceneItems(manifest, chosen) : []),
  ];
  const parts = redactor.parts();
  return {
    share,
    ...(out !== undefined && { out, bytes: await writeZip(items, out, onProgress) }),
    files: items.map(({ path, role, size, masked }) => ({ path, role, bytes: size, masked })),
    included: parts.included,
    withheld: [...parts.withheld, ...withheld],
    removed: redactor.scrubber.counts,
    notes: notesOn(original, scenes, reduced),
    texts: [...textsByField({ ...report, scene: manifest })].map(([field, texts]) => ({ field, texts: [...texts] })),
  };
}

/** A report with only what that level allows, for any view. */
export async function redactReport(report: Report, share: ShareLevel): Promise<Report> {
  return (await Redactor.of(report, scenesOf(report), share)).report();
}

function scenesOf({ findings }: Report, ...named: string[]): Scene[] {
  const folders = findings.flatMap((finding) => finding.scene ?? []);
  return [...new Set(folders.length > 0 ? folders : named)].filter(isScene).map(openScene);
}

function textItem(path: string, role: string, text: string): BundleItem {
  const bytes = Buffer.from(text);
  return { path, role, size: bytes.length, masked: 0, chunks: () => [bytes] };
}

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
const inScene = (path: string): string => `${BUNDLE_PATHS.scene}/${path}`;

function reportItems(
  report: Report,
  share: ShareLevel,
  project: Project,
  files: ChosenFile[],
  reduction?: SharedReduction,
): BundleItem[] {
  const index: BundleIndex = { faultsceneBundle: BUNDLE_FORMAT, writer: version(), share };
  const reproducers = files.flatMap(({ entry }) => (entry.role === "reproducer" ? inScene(entry.path) : []));
  return [
    textItem(BUNDLE_PATHS.index, "index", json(index)),
    textItem(BUNDLE_PATHS.markdown, "issue body", renderMarkdown(report, { project, reproducers, reduction })),
    textItem(BUNDLE_PATHS.page, "page", renderHtml(report)),
    textItem(BUNDLE_PATHS.report, "report", json(report)),
  ];
}

function sceneItems(listed: Manifest, files: ChosenFile[]): BundleItem[] {
  return [
    textItem(inScene(MANIFEST_NAME), "manifest", json(listed)),
    ...files.map(({ entry, source, secrets }) => ({
      path: inScene(entry.path),
      role: entry.role,
      size: source.size,
      masked: secrets.length,
      chunks: () => maskedChunks(source, secrets),
    })),
  ];
}

function notesOn({ findings }: Report, [scene, ...others]: Scene[], reduced?: ReducedFolder | string): string[] {
  return [
    findings.length === 0 && "No fault was found, and the report says so.",
    typeof reduced === "string" && reduced,
    !scene && !reduced && "The input is not a scene's folder, so the bundle holds only the report.",
    others.length > 0 &&
      `The report covers ${others.length + 1} scenes. The files are those of the first, ${scene?.folder}.`,
  ].filter((note) => note !== false);
}
