/** Opens bundles, zipped or unpacked. One may come from anyone, so it is refused whole if any entry is unsafe. */

import { lstatSync, mkdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as v from "valibot";
import type { Archive } from "../formats/archive/archive.js";
import { isZip, openZip } from "../formats/archive/zip.js";
import { type ByteSource, chunksOf, fileSource, headOf } from "../formats/bytes.js";
import { readJson } from "../formats/json.js";
import { writePieces } from "../formats/tensor/write.js";
import { makeTemporary } from "../host/temporary.js";
import { allows, BUNDLE_FORMAT, BUNDLE_PATHS, BundleIndex } from "../model/bundle.js";
import type { ShareLevel } from "../model/common.js";
import { MANIFEST_NAME } from "../model/manifest.js";
import { Report } from "../model/report.js";
import { InputError } from "../util/errors.js";
import { parseOrRefuse } from "../util/parse.js";
import { openArchivedScene, openScene, type Scene } from "./open.js";

export interface Bundle {
  share: ShareLevel;
  /** Redacted to that level. */
  report: Report;
  scene(): Promise<Scene>;
  /** For a command that needs the files on disk. A zip's are unpacked to a private folder that is removed at exit. */
  sceneFolder(): Promise<string>;
}

/** The bundle in an open zip, or `undefined` if it is some other archive. */
export async function bundleInArchive(archive: Archive, name: string): Promise<Bundle | undefined> {
  const entries = new Map(archive.entries.map((entry) => [entry.path, entry]));
  const open = async (path: string) => entries.get(path)?.open();
  const share = shareOf(await open(BUNDLE_PATHS.index).catch(() => undefined));
  if (!share) return undefined;
  if (archive.links.length > 0) throw new InputError(`${name} is refused: its entry ${archive.links[0]} is a link`);
  const report = parseReport(await open(BUNDLE_PATHS.report), name);
  const scene = () => openArchivedScene(name, entries, BUNDLE_PATHS.scene);
  return { share, report, scene, sceneFolder: () => unpackScene(archive, name) };
}

/** The bundle that was unpacked to this folder, or `undefined` if it is some other folder. */
export function bundleInFolder(folder: string): Bundle | undefined {
  const entry = (path: string) => lstatSync(join(folder, path), { throwIfNoEntry: false });
  const find = (path: string): ByteSource | undefined =>
    entry(path)?.isFile() ? fileSource(join(folder, path)) : undefined;
  const share = shareOf(find(BUNDLE_PATHS.index));
  if (!share) return undefined;
  const sceneFolder = async (): Promise<string> => {
    if (!entry(BUNDLE_PATHS.scene)?.isDirectory()) throw noScene(folder);
    return join(folder, BUNDLE_PATHS.scene);
  };
  const report = parseReport(find(BUNDLE_PATHS.report), folder);
  return { share, report, scene: () => sceneFolder().then(openScene), sceneFolder };
}

async function openBundle(path: string): Promise<Bundle | undefined> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return bundleInFolder(path);
  const source = stats?.isFile() ? fileSource(path) : undefined;
  return source && isZip(headOf(source, 4)) ? bundleInArchive(await openZip(source), path) : undefined;
}

/** For commands that need evidence: a bundle's scene if `path` is a bundle of at least that level, or else `path`. */
export async function sceneFolderOf(path: string, needs: ShareLevel): Promise<string> {
  const bundle = await openBundle(path);
  if (!bundle) return path;
  if (allows(bundle.share, needs)) return bundle.sceneFolder();
  throw new InputError(
    `${path} was bundled at level ${bundle.share}, without the evidence that this needs: ` +
      `ask its sender for \`faultscene bundle --share ${needs}\``,
  );
}

function noScene(name: string): InputError {
  return new InputError(`${name} holds a report but no scene`);
}

/** Other tools write files named bundle.json, so the content decides. */
function shareOf(index: ByteSource | undefined): ShareLevel | undefined {
  if (!index || !headOf(index, 4096).includes('"faultsceneBundle"')) return undefined;
  const json = readJson(index);
  const format = v.is(v.pick(BundleIndex, ["faultsceneBundle"]), json) ? json.faultsceneBundle : 0;
  if (format > BUNDLE_FORMAT) {
    throw new InputError(
      `${index.name} has bundle format ${format}, and this release reads up to ${BUNDLE_FORMAT}: upgrade faultscene`,
    );
  }
  return parseOrRefuse(BundleIndex, json, `${index.name} is damaged`).share;
}

function parseReport(source: ByteSource | undefined, name: string): Report {
  if (!source) throw new InputError(`${name} is a bundle without its ${BUNDLE_PATHS.report}`);
  const report = parseOrRefuse(Report, readJson(source), `${source.name} is damaged`);
  // A sender must not be able to name a folder on the reader's disk.
  return { ...report, findings: report.findings.map(({ scene: _, ...finding }) => finding) };
}

async function unpackScene(archive: Archive, name: string): Promise<string> {
  const entries = archive.entries.filter(({ path }) => path.startsWith(`${BUNDLE_PATHS.scene}/`));
  if (!entries.some(({ path }) => path === `${BUNDLE_PATHS.scene}/${MANIFEST_NAME}`)) throw noScene(name);
  const folder = makeTemporary("bundle");
  for (const { path, open } of entries) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writePieces(join(folder, path), chunksOf(await open()));
  }
  return join(folder, BUNDLE_PATHS.scene);
}
