/** Finds every tensor at a path: in files of tensors, in scenes, in vendors' dumps, and printed in logs. */
import { basename, relative, sep } from "node:path";
import { savedBuffers } from "../execution/saved-buffers.js";
import type { ByteSource } from "../formats/bytes.js";
import { readTensorFile } from "../formats/tensor/files.js";
import type { StoredTensor, TensorFile } from "../formats/tensor/tensor.js";
import type { InputFile } from "../platform/reader.js";
import type { Scene } from "../scene/open.js";
import { InputError, inputProblem } from "../util/errors.js";
import { classifyFiles, type InputSet, type OnProgress, openEntry, scanFiles, scanScene } from "./read.js";
import type { OpenedInputs } from "./unpack.js";
import { entriesAt } from "./walk.js";

/** A file from which no tensor came. */
export interface OtherFile {
  /** Its path inside the folder. */
  place: string;
  source: ByteSource;
  isBinary: boolean;
}

export interface FoundTensors extends TensorFile {
  /** Files and tensors that could not be read. */
  problems: string[];
  otherFiles: OtherFile[];
}

export interface FindOptions {
  onProgress?: OnProgress;
  /** Makes a tensor of a binary file of no known kind. */
  readRaw?(name: string, data: ByteSource): StoredTensor | undefined;
}

const RAW_NAME = /\.(?:bin|raw|dat)$/;

const placeOf = (source: ByteSource, root: string) => relative(root, source.name).split(sep).join("/");

const withoutExtension = (path: string) => path.replace(/(?<=[^/])\.[a-z]\w*(?:\.gz)?$/i, "");

function under(prefix: string, tensors: StoredTensor[]): StoredTensor[] {
  return tensors.map((tensor) => ({ ...tensor, name: [prefix, tensor.name].filter(Boolean).join("/") }));
}

function withDistinctNames(tensors: StoredTensor[]): StoredTensor[] {
  const counts = new Map<string, number>();
  return tensors.map((tensor) => {
    const count = (counts.get(tensor.name) ?? 0) + 1;
    counts.set(tensor.name, count);
    return count === 1 ? tensor : { ...tensor, name: `${tensor.name}#${count}` };
  });
}

/**
 * What the platforms' readers hold, and the saved buffers of each finding's arguments. `read` gets the files of each
 * reader that gave any, or the logs if it had none.
 */
async function tensorsOfSet(
  { scene, readers }: InputSet,
  found: FoundTensors,
  read?: Set<InputFile>,
): Promise<StoredTensor[]> {
  let tensors: StoredTensor[] = [];
  for (const { reader, inputs } of readers) {
    try {
      const own = await reader.tensors?.(inputs);
      tensors = tensors.concat(own?.tensors ?? []);
      if (own?.tensors.length) for (const file of inputs.files.length > 0 ? inputs.files : inputs.logs) read?.add(file);
      found.notes.push(...(own?.notes ?? []));
      if (!scene?.files.some(({ role }) => role === "buffer")) continue;
      const { findings } = await reader.explain(inputs);
      for (const { tensor, pointsAt } of findings.flatMap((finding) => savedBuffers(finding, scene))) {
        tensors.push(tensor);
        if (pointsAt > 0) {
          found.notes.push(
            `\`${tensor.name}\` holds its whole buffer, and the kernel's pointer is at byte ${pointsAt}.`,
          );
        }
      }
    } catch (error) {
      found.problems.push(inputProblem(error));
    }
  }
  return tensors;
}

/** Whether `source` was a file of tensors. In a folder they are named after it, without its extension. */
async function addFile(source: ByteSource, root: string, found: FoundTensors): Promise<boolean> {
  const place = placeOf(source, root);
  if (/(?:^|\/)\.[^./]/.test(place)) return true;
  try {
    const file = await readTensorFile(source);
    if (!file) return false;
    const stem = withoutExtension(place || basename(source.name));
    const [first, second] = file.tensors;
    const isLone = first && !second && (first.name === "" || first.name === basename(stem));
    found.tensors = found.tensors.concat(isLone ? { ...first, name: stem } : under(place && stem, file.tensors));
    found.notes.push(...file.notes);
    if (!first) found.otherFiles.push({ place: place || stem, source, isBinary: false });
    found.problems.push(...(file.unread ?? []));
  } catch (error) {
    found.problems.push(inputProblem(error));
  }
  return true;
}

async function scenesOfBundles(bundles: OpenedInputs["bundles"], problems: string[]): Promise<Scene[]> {
  const scenes: Scene[] = [];
  for (const { path, bundle } of bundles) {
    if (bundle.share === "data") scenes.push(await bundle.scene());
    else problems.push(`${path} is a bundle of the level ${bundle.share}, and only \`--share data\` keeps tensors`);
  }
  return scenes;
}

function whyNone(path: string, notes: string[], mayBeRaw: boolean): string {
  const kinds =
    "faultscene reads .npy, .npz, .safetensors, .pt, pickles, Ascend dumps, scenes with buffers, and device prints";
  const hint = mayBeRaw ? ". Bare numbers with no header can be compared with `compare --dtype`" : "";
  return `${path} holds no tensors: ${notes.slice(0, 3).join(" ") || kinds + hint}`;
}

/** Their names are unique. Throws `InputError` if there is none. */
export async function findTensors(path: string, { onProgress, readRaw }: FindOptions = {}): Promise<FoundTensors> {
  const found: FoundTensors = { tensors: [], notes: [], problems: [], otherFiles: [] };
  const scenes: Scene[] = [];
  const others: InputFile[] = [];
  for (const entry of await entriesAt(path)) {
    onProgress?.(`opening ${entry.kind === "file" ? entry.source.name : path}`);
    if (entry.kind === "file" && (await addFile(entry.source, path, found))) continue;
    const opened = await openEntry(entry, found.problems);
    scenes.push(...opened.scenes);
    scenes.push(...(await scenesOfBundles(opened.bundles, found.problems)));
    found.notes.push(...opened.notes);
    for (const file of opened.files) if (!(await addFile(file.source, path, found))) others.push(file);
  }
  for (const scene of scenes) {
    const tensors = await tensorsOfSet(await scanScene(scene, onProgress), found);
    found.tensors = found.tensors.concat(under(scenes.length > 1 ? basename(scene.folder) : "", tensors));
    found.notes.push(...scene.notes);
  }
  const { usable, binary } = await classifyFiles(others);
  const set = usable.length > 0 ? await scanFiles(usable, undefined, onProgress) : undefined;
  const read = new Set<InputFile>();
  if (set) found.tensors = found.tensors.concat(await tensorsOfSet(set, found, read));
  const binaries = new Set(binary);
  for (const file of others.filter((one) => !read.has(one))) {
    const [place, isBinary] = [placeOf(file.source, path) || basename(path), binaries.has(file)];
    // Zeros, or small integers, may look like text.
    const raw = isBinary || RAW_NAME.test(place) ? readRaw?.(withoutExtension(place), file.source) : undefined;
    if (raw) found.tensors.push(raw);
    else found.otherFiles.push({ place, source: file.source, isBinary });
  }
  const mayBeRaw = others.length === 1 && usable.length === 0;
  if (found.tensors.length === 0) throw new InputError(found.problems[0] ?? whyNone(path, found.notes, mayBeRaw));
  return { ...found, tensors: withDistinctNames(found.tensors), notes: [...new Set(found.notes)] };
}
