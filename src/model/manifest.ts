/** `scene.json`: what a scene holds, and of which run. Fields are only ever added. */
import * as v from "valibot";
import { InputError } from "../util/errors.js";
import { parseOrRefuse } from "../util/parse.js";
import { Address, Count, Fact, Level, Process, ShareLevel, Vendor } from "./common.js";
import { Category } from "./report.js";

export const SCENE_FORMAT = 1;
export const MANIFEST_NAME = "scene.json";

/** Under `--out`, where the hosts of a stuck job tell each other of their ranks. It holds no scene. */
export const RANKS_FOLDER = ".faultscene-ranks";

export const SceneFile = v.object({
  /** Relative to the scene, with forward slashes. */
  path: v.string(),
  /** An open set: "log", "core", "buffer", "source", "reproducer", "ir", "dump"… */
  role: v.string(),
  /** The lowest level at which a bundle may hold it. */
  share: ShareLevel,
  /** For a buffer, the device address of its first byte. */
  address: v.optional(Address),
  /** Where the file was on the recording machine. */
  origin: v.optional(v.string()),
});
export type SceneFile = v.InferOutput<typeof SceneFile>;

/** The roles that this release writes. src/bundle/classes.ts must give each a level. */
export type FileRole =
  | "buffer"
  | "code-object"
  | "core"
  | "dump"
  | "earlier-code"
  | "history"
  | "inventory"
  | "ir"
  | "libraries"
  | "log"
  | "metadata"
  | "object"
  | "probe"
  | "python"
  | "replay"
  | "reproducer"
  | "source"
  | "stacks"
  | "tensors"
  | "tool-output"
  | "triton-launch"
  | "triton-record";
export type NewFile = SceneFile & { role: FileRole };

export const Exit = v.object({ code: v.optional(Count), signal: v.optional(v.string()) });
export type Exit = v.InferOutput<typeof Exit>;

export const Manifest = v.object({
  faultsceneFormat: v.literal(SCENE_FORMAT),
  /** The release that wrote it. */
  recorder: v.string(),
  created: v.string(),
  /** False until the capture has ended: a full disk or a kill leaves it so. */
  complete: v.boolean(),
  vendor: Vendor,
  /** Any other word that the library was given was recorded as `norm` is. */
  level: v.pipe(
    v.string(),
    v.transform((word): Level => (v.is(Level, word) ? word : "norm")),
  ),
  command: v.array(v.string()),
  cwd: v.optional(v.string()),
  process: Process,
  /** The test that was running. */
  test: v.optional(v.string()),
  exit: v.optional(Exit),
  /** Allow-listed environment variables. */
  variables: v.record(v.string(), v.string()),
  /** Versions, hardware and the settings in effect. */
  environment: v.array(Fact),
  files: v.array(SceneFile),
  /** What the capture could not save, and why. */
  notes: v.array(v.string()),
  /** The first finding when it was recorded, so that `group` need read nothing else. */
  verdict: v.optional(
    v.object({ category: Category, signature: v.string(), summary: v.string(), kernel: v.optional(v.string()) }),
  ),
});
export type Manifest = v.InferOutput<typeof Manifest>;

/** Checks a parsed `scene.json`. Older formats are upgraded here, so the rest of the code knows only the newest. */
export function parseManifest(json: unknown, where: string): Manifest {
  const format = (json as { faultsceneFormat?: unknown } | null)?.faultsceneFormat;
  if (typeof format === "number" && format > SCENE_FORMAT) {
    throw new InputError(
      `${where} has scene format ${format}, and this release reads up to ${SCENE_FORMAT}: upgrade faultscene`,
    );
  }
  return parseOrRefuse(Manifest, json, `${where} is not a scene's manifest`);
}
