/** `.safetensors`: a 64-bit length, a JSON header, then the tensors' bytes. https://github.com/huggingface/safetensors */
import { InputError, orRefuse } from "../../util/errors.js";
import { type ByteSource, sliceSource } from "../bytes.js";
import { unpackedFloat4 } from "./decoded.js";
import { DTYPES, dtypeOf } from "./dtype.js";
import { elementChunks } from "./elements.js";
import { elementCount, isShape, isSizeList, type StoredTensor } from "./tensor.js";

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

export function isSafetensors(head: Buffer): boolean {
  return head.length >= 10 && head[8] === 0x7b && head.readBigUInt64LE() <= MAX_HEADER_BYTES;
}

function readHeader(source: ByteSource): { entries: [string, unknown][]; end: number } {
  const head = source.read(0, 10);
  if (!isSafetensors(head)) throw new InputError(`${source.name} is not a .safetensors file`);
  const length = head.readUInt32LE();
  const text = source.read(8, length).toString();
  const refusal = () => `${source.name} has a damaged .safetensors header`;
  return { entries: orRefuse(() => Object.entries(JSON.parse(text)), refusal), end: 8 + length };
}

/** A dtype that faultscene lacks keeps the file's spelling. A file that was cut short gives partial tensors. */
export function readSafetensors(source: ByteSource): StoredTensor[] {
  const { entries, end } = readHeader(source);
  return entries
    .filter(([name]) => name !== "__metadata__")
    .map(([name, entry]) => {
      const { dtype: code, shape, data_offsets: offsets } = (entry ?? {}) as Record<string, unknown>;
      const [from = 0, to = -1] = isSizeList(offsets) ? offsets : [];
      const dtype = DTYPES.find((known) => known.safetensors === code);
      if (typeof code !== "string" || !isShape(shape) || to < from) {
        throw new InputError(`${source.name} has a damaged entry for ${name}`);
      }
      if (dtype && to - from !== elementCount(shape) * dtype.bytes) {
        throw new InputError(`${source.name} gives ${name} a size that does not fit its shape`);
      }
      const start = Math.min(end + from, source.size);
      const data = sliceSource(source, start, Math.min(end + to, source.size) - start);
      if (code === "F4" && 2 * (to - from) === elementCount(shape)) {
        return unpackedFloat4({ name, dtype: code, shape: [to - from], data }, shape);
      }
      return { name, dtype: dtype?.name ?? code, shape, data };
    });
}

/** Where the last tensor ends, in a file that `readSafetensors` has read. */
export function safetensorsEnd(source: ByteSource): number {
  const { entries, end } = readHeader(source);
  const ends = entries.map(
    ([, entry]) => Number((entry as { data_offsets?: unknown[] } | null)?.data_offsets?.[1]) || 0,
  );
  return end + ends.reduce((last, one) => Math.max(last, one), 0);
}

/** The file's bytes, in pieces. Names must differ. */
export function* encodeSafetensors(tensors: readonly StoredTensor[]): Generator<Uint8Array> {
  // The widest first, so that every tensor is aligned.
  const ordered = tensors.toSorted((a, b) => dtypeOf(b).bytes - dtypeOf(a).bytes);
  let offset = 0;
  const entries = ordered.map((tensor) => {
    const { safetensors: dtype, bytes } = dtypeOf(tensor);
    if (!dtype) throw new InputError(`${tensor.name} is ${tensor.dtype}, which .safetensors cannot hold`);
    const from = offset;
    offset += elementCount(tensor.shape) * bytes;
    return [tensor.name, { dtype, shape: tensor.shape, data_offsets: [from, offset] }];
  });
  const json = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const header = Buffer.alloc(8 + Math.ceil(json.length / 8) * 8, " ");
  header.writeBigUInt64LE(BigInt(header.length - 8));
  json.copy(header, 8);
  yield header;
  for (const tensor of ordered) {
    for (const { bytes } of elementChunks(tensor, elementCount(tensor.shape))) yield bytes;
  }
}
