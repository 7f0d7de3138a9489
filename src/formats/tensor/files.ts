/** Opens any file of tensors. Its content decides its kind. */
import { InputError, inputProblem } from "../../util/errors.js";
import { plural } from "../../util/units.js";
import type { Archive } from "../archive/archive.js";
import { isZip, openZip } from "../archive/zip.js";
import { type ByteSource, headOf, memorySource, readAll, sliceSource } from "../bytes.js";
import { isPickle } from "../pickle.js";
import { isNpy, npyContent, readNpy } from "./npy.js";
import { isSafetensors, readSafetensors, safetensorsEnd } from "./safetensors.js";
import type { SavedValue, TensorFile } from "./tensor.js";
import {
  isLegacyTorch,
  MAX_PICKLE_BYTES,
  pickleEntry,
  readLegacyTorch,
  readPlainPickle,
  readTorchArchive,
} from "./torch.js";

const MAX_VALUES = 100_000;

const joined = (...names: string[]) => names.filter(Boolean).join(".");
const restOf = (source: ByteSource, start: number) => sliceSource(source, start, source.size - start);

function readNpyValue(source: ByteSource): SavedValue {
  const { start, isPickled } = npyContent(source);
  if (isPickled) {
    const pickle = readPlainPickle(restOf(source, start));
    return { ...pickle, end: start + pickle.end };
  }
  const tensor = readNpy(source, "");
  return { tensors: [tensor], notes: [], end: start + tensor.data.size };
}

function readValue(source: ByteSource): SavedValue {
  const head = headOf(source, 64);
  if (isNpy(head)) return readNpyValue(source);
  if (isSafetensors(head)) return { tensors: readSafetensors(source), notes: [], end: safetensorsEnd(source) };
  if (isLegacyTorch(head)) return readLegacyTorch(source);
  if (isPickle(head)) return readPlainPickle(source);
  throw new InputError("they are of no known kind");
}

/** A writer that is called again on an open file appends to it. Such values are named by their number. */
function readValues(source: ByteSource): TensorFile {
  const first = readValue(source);
  if (first.end >= source.size) return first;
  const values = [first];
  const unread: string[] = [];
  // Each pickle would otherwise read all the rest of the file again.
  const isInMemory = isPickle(headOf(source, 64)) && source.size <= MAX_PICKLE_BYTES;
  const whole = isInMemory ? memorySource(readAll(source), source.name) : source;
  for (let start = first.end; start < source.size && unread.length === 0; ) {
    try {
      if (values.length >= MAX_VALUES) throw new InputError(`${MAX_VALUES} saved values come before them`);
      const value = readValue(restOf(whole, start));
      values.push(value);
      start += value.end;
    } catch (error) {
      unread.push(`the last ${plural(source.size - start, "byte")} of ${source.name} (${inputProblem(error)})`);
    }
  }
  const numbered = ({ tensors }: SavedValue, at: number) =>
    tensors.map((tensor) => ({ ...tensor, name: joined(String(at), tensor.name) }));
  return {
    tensors: values.length > 1 ? values.flatMap(numbered) : first.tensors,
    notes: [...new Set(values.flatMap(({ notes }) => notes))],
    unread: [...values.flatMap((value) => value.unread ?? []), ...unread],
  };
}

async function readNpz(archive: Archive): Promise<TensorFile> {
  const file: Required<TensorFile> = { tensors: [], notes: [...archive.notes], unread: [] };
  for (const entry of archive.entries) {
    try {
      const name = entry.path.replace(/\.npy$/, "");
      const { tensors, notes, unread = [] } = readNpyValue(await entry.open());
      for (const tensor of tensors) file.tensors.push({ ...tensor, name: joined(name, tensor.name) });
      file.notes.push(...notes);
      file.unread.push(...unread);
    } catch (error) {
      file.notes.push(`${inputProblem(error)}.`);
    }
  }
  return file;
}

/** Two bytes prove little: a file that starts with a length, as Ascend's dumps do, may have the same two. */
function isWholePickle(source: ByteSource, head: Buffer): boolean {
  return isPickle(head) && head[2] !== 0 && source.read(source.size - 1, 1).toString() === ".";
}

/** `undefined` for a file of another kind. A file's lone, unnamed tensor has the empty name. */
export async function readTensorFile(source: ByteSource): Promise<TensorFile | undefined> {
  const head = headOf(source, 64);
  if (isNpy(head) || isSafetensors(head) || isLegacyTorch(head) || isWholePickle(source, head))
    return readValues(source);
  if (!isZip(head)) return undefined;
  const archive = await openZip(source);
  const pickle = pickleEntry(archive);
  if (!pickle && !archive.entries.every(({ path }) => path.endsWith(".npy"))) return undefined;
  const file = await (pickle ? readTorchArchive(archive, pickle, source.name) : readNpz(archive));
  if (!archive.strayBytes) return file;
  const stray = `${plural(archive.strayBytes, "byte")} of ${source.name} outside its zip, as when it is saved to twice`;
  return { ...file, unread: [...(file.unread ?? []), stray] };
}
