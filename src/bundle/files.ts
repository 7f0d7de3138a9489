/** Decides which of a scene's files go into a bundle, and finds what must be masked in them. */
import { realpathSync } from "node:fs";
import { relative, sep } from "node:path";
import { decompress, isCompressed } from "../formats/archive/compressed.js";
import { type ByteSource, headOf } from "../formats/bytes.js";
import { allows, type Withheld } from "../model/bundle.js";
import type { ShareLevel } from "../model/common.js";
import type { FileRole, SceneFile } from "../model/manifest.js";
import type { OpenedFile, Scene } from "../scene/open.js";
import { formatBytes } from "../util/units.js";
import { FILE_CLASSES } from "./classes.js";
import type { Scrubber } from "./scrubber.js";
import type { SecretRange } from "./secrets.js";

/** Gzip, xz, zstd, bzip2, and UTF-16 either way round. */
const UNSEARCHABLE = /^(?:1f8b08|fd377a585a00|28b52ffd|425a683|fffe..00|feff00)/;

/** Kernels' parameters, and what small uploads brought. */
const HOLD_HEX: string[] = ["probe", "history"] satisfies FileRole[];

export interface ChosenFile {
  /** As the bundle's manifest lists it. */
  entry: SceneFile;
  source: ByteSource;
  secrets: SecretRange[];
}

/** `undefined` for a kind of file that nobody has classified. */
function levelOf({ role, share }: SceneFile): ShareLevel | undefined {
  const floor = Object.hasOwn(FILE_CLASSES, role) ? FILE_CLASSES[role as FileRole] : undefined;
  return floor && (allows(share, floor) ? share : floor);
}

/** A large core is kept packed, and could not be searched so. */
export async function withCoreUnpacked(scene: Scene): Promise<Scene> {
  const unpacked = async (file: OpenedFile): Promise<OpenedFile> =>
    file.role === "core" && isCompressed(headOf(file.source, 4))
      ? { ...file, location: file.location.replace(/\.gz$/, ""), source: (await decompress(file.source)).source }
      : file;
  return { ...scene, files: await Promise.all(scene.files.map(unpacked)) };
}

export function chooseFiles(
  scene: Scene,
  level: ShareLevel,
  scrubber: Scrubber,
  onProgress?: (text: string) => void,
): { chosen: ChosenFile[]; withheld: Withheld[] } {
  const chosen = new Map<string, ChosenFile>();
  const withheld: Withheld[] = [];
  for (const file of scene.files) {
    const refusal = refusalOf(file, level);
    if (refusal) {
      withheld.push({ what: `${file.path} (${file.role}, ${formatBytes(file.source.size)})`, ...refusal });
      continue;
    }
    const { location, source, ...listed } = file;
    let path = scrubber.mask(relative(realpathSync(scene.folder), location).replaceAll(sep, "/"));
    // Masking can make two names equal.
    while (chosen.has(path)) path = path.replace(/[^/]*$/, "_$&");
    const binary = file.role === "buffer" || headOf(source, 4096).includes(0);
    const onSearched = (done: number) => onProgress?.(`searching ${file.path}: ${formatBytes(done)}`);
    // Code needs its folders to compile.
    const secrets = scrubber.search(source, binary, onSearched, !allows(level, "code"));
    if (HOLD_HEX.includes(file.role)) secrets.push(...scrubber.searchHex(source));
    chosen.set(path, { entry: { ...listed, path }, source, secrets });
  }
  return { chosen: [...chosen.values()], withheld };
}

function refusalOf(file: OpenedFile, level: ShareLevel): Omit<Withheld, "what"> | undefined {
  const needs = levelOf(file);
  if (!needs) return { reason: "this release does not know what such a file holds" };
  if (!allows(level, needs)) return { needs };
  const opaque = file.role !== "buffer" && UNSEARCHABLE.test(headOf(file.source, 6).toString("hex"));
  return opaque ? { reason: "it is compressed or UTF-16, so it cannot be searched for secrets" } : undefined;
}
