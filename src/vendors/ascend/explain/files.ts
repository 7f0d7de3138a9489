/** Sorts the files by kind and opens them. One that cannot be read becomes a note. */

import type { InputFile } from "../../../platform/reader.js";
import { noting } from "../../../util/errors.js";
import { baseName } from "../../../util/paths.js";
import { type CoreDump, readCore } from "../dump/core.js";
import { type ExceptionDump, readExceptionDump } from "../dump/exception-dump.js";
import { type KernelJson, readKernelJson } from "../dump/kernel-json.js";
import { KernelObject } from "../dump/kernel-object.js";
import { kindOf } from "../dump/kind.js";

export type DumpFile = { path: string; name: string } & (
  | { tensors: ExceptionDump; core?: undefined }
  | { core: CoreDump; tensors?: undefined }
);

export interface AscendFiles {
  dumps: DumpFile[];
  kernels: KernelJson[];
  objects: KernelObject[];
  /** Why a file was not read. */
  refusals: string[];
}

export function openFiles(inputs: InputFile[]): AscendFiles {
  const files: AscendFiles = { dumps: [], kernels: [], objects: [], refusals: [] };
  const attempt = (open: () => unknown) => noting(files.refusals, open);
  const addCore = (place: { path: string; name: string }, core: CoreDump) => {
    files.dumps.push({ ...place, core });
    for (const object of core.objects) attempt(() => files.objects.push(new KernelObject(object)));
    if (core.json) files.kernels.push(readKernelJson(core.json));
  };
  for (const { name: path, head, source } of inputs) {
    const place = { path, name: baseName(path) };
    const kind = kindOf(head);
    if (kind === "dump") attempt(() => files.dumps.push({ ...place, tensors: readExceptionDump(source) }));
    else if (kind === "core") attempt(() => addCore(place, readCore(source)));
    else if (kind === "object") attempt(() => files.objects.push(new KernelObject(source)));
    else attempt(() => files.kernels.push(readKernelJson(source)));
  }
  return files;
}
