/** The files beside the tensors, which `compare` must not pass over in silence. */
import { type ByteSource, chunksOf } from "../formats/bytes.js";
import { unpackedFloat4 } from "../formats/tensor/decoded.js";
import { dtypeOf, FLOAT4 } from "../formats/tensor/dtype.js";
import type { StoredTensor } from "../formats/tensor/tensor.js";
import type { OtherFile } from "../inputs/tensors.js";
import { firstFew } from "../util/words.js";

const MAX_NAMED = 5;

/** Bare numbers as a flat tensor; `undefined` if their size does not fit the dtype. */
export function rawTensor(name: string, data: ByteSource, dtype: string): StoredTensor | undefined {
  const count = data.size / dtypeOf({ name, dtype }).bytes;
  if (!Number.isInteger(count)) return undefined;
  const tensor = { name, dtype, shape: [count], data };
  return dtype === FLOAT4 ? unpackedFloat4(tensor, [2 * count]) : tensor;
}

function haveSameBytes(a: ByteSource, b: ByteSource): boolean {
  if (a.size !== b.size) return false;
  const others = chunksOf(b);
  for (const chunk of chunksOf(a)) if (!chunk.equals(others.next().value)) return false;
  return true;
}

/** A file whose bytes are the same on both sides has been compared. A log or a picture may differ, and fail nothing. */
export function checkOtherFiles(a: OtherFile[], b: OtherFile[]): { leftOut: string[]; notes: string[] } {
  const byPlace = (files: OtherFile[]) => new Map(files.map((file) => [file.place, file]));
  const [left, right] = [byPlace(a), byPlace(b)];
  const differing = [...left.values()].filter(({ place, source }) => {
    const other = right.get(place);
    return other && !haveSameBytes(source, other.source);
  });
  const groups: [string, OtherFile[]][] = [
    ["their bytes differ", differing],
    ["only A has them", [...left.values()].filter(({ place }) => !right.has(place))],
    ["only B has them", [...right.values()].filter(({ place }) => !left.has(place))],
  ];
  const notes = groups.flatMap(([why, files]) => {
    const names = files.map(({ place }) => `\`${place}\``);
    const hint = files.some(({ isBinary }) => isBinary) ? " --dtype reads bare numbers." : "";
    return files.length > 0
      ? `No tensor was read from these files, and ${why}: ${firstFew(names, MAX_NAMED)}.${hint}`
      : [];
  });
  return { leftOut: groups.flatMap(([, files]) => files.map(({ place }) => place)), notes };
}
