/** One file to attach to a bug report, which holds only what its level allows. */
import { explain } from "../explain/explain.js";
import { version } from "../host/installation.js";
import { BUNDLE_FORMAT, BUNDLE_PATHS, type BundleIndex, type BundleSummary, type Project } from "../model/bundle.js";
import type { ShareLevel } from "../model/common.js";
import { MANIFEST_NAME } from "../model/manifest.js";
import type { Report } from "../model/report.js";
import { renderHtml } from "../render/html/report.js";
import { projectOf } from "../render/markdown/projects.js";
import { renderMarkdown } from "../render/markdown/report.js";
import { isScene } from "../scene/find.js";
import { openScene, type Scene } from "../scene/open.js";
import { type ChosenFile, chooseFiles, withCoreUnpacked } from "./files.js";
import { Redactor } from "./redact.js";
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
  onProgress?: (text: string) => void;
}

type BundleItem = ZipItem & { role: string; masked: number };

/** Bundles a scene. Of a folder of scenes it takes the first cause's files, and of a log or core only the report. */
export async function bundle(path: string, options: BundleOptions = {}): Promise<BundleSummary> {
  const { share = "symbols", out, localSources = false, onProgress } = options;
  const original = await explain([path], { localSources, onProgress });
  const scenes = scenesOf(original, path);
  const [scene] = scenes;
  const redactor = await Redactor.of(original, scenes, share);
  const { chosen, withheld } = scene
    ? chooseFiles(share === "data" ? await withCoreUnpacked(scene) : scene, share, redactor.scrubber, onProgress)
    : { chosen: [], withheld: [] };
  const items = [
    ...reportItems(redactor, options.project ?? projectOf(original.findings[0]), chosen),
    ...(scene && share !== "minimal" ? sceneItems(scene, redactor, chosen) : []),
  ];
  const parts = redactor.parts();
  return {
    share,
    ...(out !== undefined && { out, bytes: await writeZip(items, out, onProgress) }),
    files: items.map(({ path, role, size, masked }) => ({ path, role, bytes: size, masked })),
    included: parts.included,
    withheld: [...parts.withheld, ...withheld],
    removed: redactor.scrubber.counts,
    notes: notesOn(original, scenes),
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

function reportItems(redactor: Redactor, project: Project, files: ChosenFile[]): BundleItem[] {
  const report = redactor.report();
  const index: BundleIndex = { faultsceneBundle: BUNDLE_FORMAT, writer: version(), share: redactor.level };
  const reproducers = files.flatMap(({ entry }) => (entry.role === "reproducer" ? inScene(entry.path) : []));
  return [
    textItem(BUNDLE_PATHS.index, "index", json(index)),
    textItem(BUNDLE_PATHS.markdown, "issue body", renderMarkdown(report, { project, reproducers })),
    textItem(BUNDLE_PATHS.page, "page", renderHtml(report)),
    textItem(BUNDLE_PATHS.report, "report", json(report)),
  ];
}

function sceneItems({ manifest }: Scene, redactor: Redactor, files: ChosenFile[]): BundleItem[] {
  const listed = redactor.manifest({ ...manifest, files: files.map(({ entry }) => entry) });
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

function notesOn({ findings }: Report, [scene, ...others]: Scene[]): string[] {
  return [
    findings.length === 0 && "No fault was found, and the report says so.",
    !scene && "The input is not a scene's folder, so the bundle holds only the report.",
    others.length > 0 &&
      `The report covers ${others.length + 1} scenes. The files are those of the first, ${scene?.folder}.`,
  ].filter((note) => note !== false);
}
