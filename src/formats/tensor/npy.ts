/** NumPy's `.npy`: https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html */
import { InputError } from "../../util/errors.js";
import { type ByteSource, sliceSource } from "../bytes.js";
import { DTYPES, decodeValues, dtypeOf, npyDtype } from "./dtype.js";
import { elementChunks } from "./elements.js";
import { columnMajorStrides, elementCount, isShape, type StoredTensor } from "./tensor.js";

const MAGIC = Buffer.from("\x93NUMPY", "latin1");
const MAX_HEADER_BYTES = 1 << 16;
const HEADER_ALIGNMENT = 64;

export function isNpy(head: Buffer): boolean {
  return head.subarray(0, MAGIC.length).equals(MAGIC);
}

function readHeader(source: ByteSource): { text: string; end: number } {
  const start = source.read(0, 10);
  if (!isNpy(start)) throw new InputError(`${source.name} is not a .npy file`);
  const offset = start[6] === 1 ? 10 : 12;
  const length = offset === 10 ? start.readUInt16LE(8) : source.read(8, 4).readUInt32LE();
  if (length > MAX_HEADER_BYTES) throw new InputError(`${source.name} has a .npy header of more than 64 KiB`);
  return { text: source.read(offset, length).toString("latin1"), end: offset + length };
}

/** Where the array's data starts. For an array of Python objects, that is a pickle. */
export function npyContent(source: ByteSource): { start: number; isPickled: boolean } {
  const { text, end } = readHeader(source);
  return { start: end, isPickled: /['"]descr['"]:\s*['"]\|O['"]/.test(text) };
}

/** A file that was cut short gives a tensor with only a part of its data. */
export function readNpy(source: ByteSource, name = source.name): StoredTensor {
  const { text, end } = readHeader(source);
  const descr = /['"]descr['"]:\s*(?:['"]([<>|=]?)([^'"]*)['"]|\[)/.exec(text);
  const order = /['"]fortran_order['"]:\s*(True|False)/.exec(text)?.[1];
  const sizes = /['"]shape['"]:\s*\(([\d\sL,]*)\)/.exec(text)?.[1];
  const shape = sizes && (sizes.match(/\d+/g) ?? []).map(Number);
  if (!descr || !order || (sizes !== "" && !isShape(shape))) {
    throw new InputError(`${source.name} has a damaged .npy header`);
  }
  const dtype = DTYPES.find((known) => known.npy !== undefined && known.npy === descr[2]);
  if (!dtype) {
    const hint = descr[2]?.startsWith("V")
      ? "; .npy cannot name bfloat16 or float8, so save those as .safetensors"
      : "";
    throw new InputError(`${source.name} holds ${descr[2] ? `the type ${descr[2]}` : "records"}, not numbers${hint}`);
  }
  const dims = shape || [];
  return {
    name,
    dtype: dtype.name,
    shape: dims,
    ...(order === "True" && { strides: columnMajorStrides(dims) }),
    ...(descr[1] === ">" && { bigEndian: true }),
    data: sliceSource(source, end, Math.min(source.size - end, elementCount(dims) * dtype.bytes)),
  };
}

function header(code: string, shape: number[]): Buffer {
  const sizes = shape.length === 1 ? `${shape[0]},` : shape.join(", ");
  const text = `{'descr': '<${code}', 'fortran_order': False, 'shape': (${sizes}), }`;
  const length = Math.ceil((text.length + 11) / HEADER_ALIGNMENT) * HEADER_ALIGNMENT - 10;
  return Buffer.concat([
    MAGIC,
    Buffer.of(1, 0, length & 0xff, length >> 8),
    Buffer.from(`${text.padEnd(length - 1)}\n`),
  ]);
}

/** The file's bytes, in pieces. NumPy lacks bfloat16 and float8, so those become float32, which holds them exactly. */
export function* encodeNpy(tensor: StoredTensor): Generator<Uint8Array> {
  const dtype = dtypeOf(tensor);
  yield header(npyDtype(dtype).npy ?? "", tensor.shape);
  for (const { bytes } of elementChunks(tensor, elementCount(tensor.shape))) {
    yield dtype.npy ? bytes : new Uint8Array(decodeValues(bytes, dtype).buffer);
  }
}
