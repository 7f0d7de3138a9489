/** Opens any file of tensors. Its content decides its kind. */
import { inputProblem } from "../../util/errors.js";
import type { Archive } from "../archive/archive.js";
import { isZip, openZip } from "../archive/zip.js";
import { type ByteSource, headOf } from "../bytes.js";
import { isPickle } from "../pickle.js";
import { isNpy, pickleInNpy, readNpy } from "./npy.js";
import { isSafetensors, readSafetensors } from "./safetensors.js";
import type { TensorFile } from "./tensor.js";
import { isLegacyTorch, pickleEntry, readLegacyTorch, readPlainPickle, readTorchArchive } from "./torch.js";

async function readNpz(archive: Archive): Promise<TensorFile> {
  const file: TensorFile = { tensors: [], notes: [...archive.notes] };
  for (const entry of archive.entries) {
    try {
      file.tensors.push(readNpy(await entry.open(), entry.path.replace(/\.npy$/, "")));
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
  if (isNpy(head)) {
    const pickle = pickleInNpy(source);
    return pickle ? readPlainPickle(pickle) : { tensors: [readNpy(source, "")], notes: [] };
  }
  if (isSafetensors(head)) return { tensors: readSafetensors(source), notes: [] };
  if (isLegacyTorch(head)) return readLegacyTorch(source);
  if (isWholePickle(source, head)) return readPlainPickle(source);
  if (!isZip(head)) return undefined;
  const archive = await openZip(source);
  const pickle = pickleEntry(archive);
  if (pickle) return readTorchArchive(archive, pickle, source.name);
  return archive.entries.every(({ path }) => path.endsWith(".npy")) ? readNpz(archive) : undefined;
}
