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

export interface FoundTensors extends TensorFile {
  /** Files and tensors that could not be read. */
  problems: string[];
}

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

/** What the platforms' readers hold, and the saved buffers of each finding's arguments. */
async function tensorsOfSet({ scene, readers }: InputSet, found: FoundTensors): Promise<StoredTensor[]> {
  let tensors: StoredTensor[] = [];
  for (const { reader, inputs } of readers) {
    try {
      const own = await reader.tensors?.(inputs);
      tensors = tensors.concat(own?.tensors ?? []);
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
  const place = relative(root, source.name).split(sep).join("/");
  if (/(?:^|\/)\.[^./]/.test(place)) return true;
  try {
    const file = await readTensorFile(source);
    if (!file) return false;
    const stem = withoutExtension(place || basename(source.name));
    const [first, second] = file.tensors;
    const isLone = first && !second && (first.name === "" || first.name === basename(stem));
    found.tensors = found.tensors.concat(isLone ? { ...first, name: stem } : under(place && stem, file.tensors));
    found.notes.push(...file.notes);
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
export async function findTensors(path: string, onProgress?: OnProgress): Promise<FoundTensors> {
  const found: FoundTensors = { tensors: [], notes: [], problems: [] };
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
  const { usable } = await classifyFiles(others);
  if (usable.length > 0) {
    found.tensors = found.tensors.concat(await tensorsOfSet(await scanFiles(usable, undefined, onProgress), found));
  }
  const mayBeRaw = others.length === 1 && usable.length === 0;
  if (found.tensors.length === 0) throw new InputError(found.problems[0] ?? whyNone(path, found.notes, mayBeRaw));
  return { ...found, tensors: withDistinctNames(found.tensors), notes: [...new Set(found.notes)] };
}
