/** The `tensors` command: writes what `findTensors` finds as files that NumPy and PyTorch load. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { counted } from "../formats/bytes.js";
import { dtypeOf, findDtype, npyDtype } from "../formats/tensor/dtype.js";
import { isRowMajor, savedElements } from "../formats/tensor/elements.js";
import { encodeNpy } from "../formats/tensor/npy.js";
import { encodeSafetensors } from "../formats/tensor/safetensors.js";
import { elementCount, type StoredTensor } from "../formats/tensor/tensor.js";
import { fileNameFor, writePieces } from "../formats/tensor/write.js";
import { makeFolders } from "../host/make-folders.js";
import type { OnProgress } from "../inputs/read.js";
import { findTensors } from "../inputs/tensors.js";
import { choiceOr, EXPORT_FORMATS } from "../model/choices.js";
import type { ExportedTensor, TensorExport } from "../model/tensor.js";
import { summarise } from "../tensors/summary.js";
import { checkPath, InputError } from "../util/errors.js";
import { formatBytes } from "../util/units.js";

const SUMMARISED_ELEMENTS = 2 ** 25;

export interface ExportOptions {
  /** The folder to write to. No file in it is replaced. */
  out: string;
  /** "npy", the default, widens bfloat16 and float8 to float32. "safetensors" keeps them. */
  format?: (typeof EXPORT_FORMATS)[number];
  onProgress?: OnProgress;
}

/** The part that is there: its whole leading rows, or failing that its first elements as they lie in memory. */
function savedPart(tensor: StoredTensor): StoredTensor {
  const saved = savedElements(tensor);
  if (saved === elementCount(tensor.shape)) return tensor;
  const row = tensor.shape.slice(1);
  const rows = Math.floor(saved / elementCount(row));
  if (rows > 0) return { ...tensor, shape: [rows, ...row] };
  const count = isRowMajor(tensor) ? saved : Math.floor(tensor.data.size / dtypeOf(tensor).bytes);
  return { ...tensor, shape: [count], strides: undefined };
}

function exportable(tensor: StoredTensor, notes: string[]): StoredTensor {
  if (!findDtype(tensor.dtype)) {
    notes.push(`\`${tensor.name}\` is ${tensor.dtype}, which NumPy and PyTorch lack, so its file holds the raw bytes.`);
    return { name: tensor.name, dtype: "uint8", shape: [tensor.data.size], data: tensor.data };
  }
  const part = savedPart(tensor);
  if (part !== tensor) {
    notes.push(
      `Only the start of \`${tensor.name}\` was saved: [${part.shape.join(", ")}] of [${tensor.shape.join(", ")}].`,
    );
  }
  return part;
}

export async function exportTensors(path: string, options: ExportOptions): Promise<TensorExport> {
  checkPath(options?.out, "the option `out`");
  const { tensors, notes, problems } = await findTensors(path, options);
  const wanted = choiceOr("format", options.format, EXPORT_FORMATS, "npy", (text) => notes.push(text));
  const taken = new Set<string>();
  const plans = tensors.map((found) => {
    const tensor = exportable(found, notes);
    const format = wanted === "safetensors" && dtypeOf(tensor).safetensors ? "safetensors" : "npy";
    let stem = fileNameFor(tensor.name);
    // Some file systems take `A` and `a` for one name.
    for (let copy = 2; taken.has(stem.toLowerCase()); copy++) stem = `${fileNameFor(tensor.name)}-${copy}`;
    taken.add(stem.toLowerCase());
    return { tensor, format, stem, file: join(options.out, `${stem}.${format}`) };
  });
  const clash = plans.find(({ file }) => existsSync(file));
  if (clash) throw new InputError(`${clash.file} is already there, so nothing was written: give --out another folder`);

  makeFolders(options.out, 0o700);
  const exported = plans.map(({ tensor, format, stem, file }): ExportedTensor => {
    const pieces = format === "npy" ? encodeNpy(tensor) : encodeSafetensors([{ ...tensor, name: stem }]);
    const tell = (bytes: number) => options.onProgress?.(`writing ${file}: ${formatBytes(bytes)}`);
    writePieces(file, counted(pieces, tell));
    const { name, dtype, shape } = tensor;
    const fileDtype = format === "npy" ? npyDtype(dtypeOf(tensor)).name : dtype;
    return { name, file, dtype, fileDtype, shape, summary: summarise(tensor, SUMMARISED_ELEMENTS / plans.length) };
  });
  return { folder: options.out, tensors: exported, notes: [...notes, ...problems.map((text) => `Skipped: ${text}.`)] };
}
