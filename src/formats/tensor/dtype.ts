/** Element types, and how their bytes become numbers. */
import { InputError } from "../../util/errors.js";

export interface FloatFormat {
  /** Stored bits, without the leading one. */
  mantissaBits: number;
  /** The exponent of the smallest normal number. */
  minExponent: number;
}

export interface Dtype {
  /** PyTorch's spelling. */
  name: string;
  bytes: number;
  kind: "float" | "complex" | "int" | "uint" | "bool";
  /** NumPy's type code, without the byte order. Absent where NumPy has no such type. */
  npy?: string;
  safetensors?: string;
  /** The format of a float, or of each half of a complex number. */
  float?: FloatFormat;
}

const format = (mantissaBits: number, minExponent: number): FloatFormat => ({ mantissaBits, minExponent });

/** Files hold two to a byte. Once read, each has a byte of its own. */
export const FLOAT4 = "float4_e2m1fn";
/** The scale of a block of MX numbers: a power of two, with no sign and no zero. */
const MX_SCALE = "float8_e8m0fnu";

export const DTYPES: readonly Dtype[] = [
  { name: "float64", bytes: 8, kind: "float", npy: "f8", safetensors: "F64", float: format(52, -1022) },
  { name: "float32", bytes: 4, kind: "float", npy: "f4", safetensors: "F32", float: format(23, -126) },
  { name: "float16", bytes: 2, kind: "float", npy: "f2", safetensors: "F16", float: format(10, -14) },
  { name: "bfloat16", bytes: 2, kind: "float", safetensors: "BF16", float: format(7, -126) },
  { name: "float8_e4m3fn", bytes: 1, kind: "float", safetensors: "F8_E4M3", float: format(3, -6) },
  { name: "float8_e5m2", bytes: 1, kind: "float", safetensors: "F8_E5M2", float: format(2, -14) },
  { name: "float8_e4m3fnuz", bytes: 1, kind: "float", float: format(3, -7) },
  { name: "float8_e5m2fnuz", bytes: 1, kind: "float", float: format(2, -15) },
  { name: MX_SCALE, bytes: 1, kind: "float", safetensors: "F8_E8M0", float: format(0, -127) },
  { name: FLOAT4, bytes: 1, kind: "float", float: format(1, 0) },
  { name: "complex32", bytes: 4, kind: "complex", float: format(10, -14) },
  { name: "complex64", bytes: 8, kind: "complex", npy: "c8", safetensors: "C64", float: format(23, -126) },
  { name: "complex128", bytes: 16, kind: "complex", npy: "c16", float: format(52, -1022) },
  { name: "int64", bytes: 8, kind: "int", npy: "i8", safetensors: "I64" },
  { name: "int32", bytes: 4, kind: "int", npy: "i4", safetensors: "I32" },
  { name: "int16", bytes: 2, kind: "int", npy: "i2", safetensors: "I16" },
  { name: "int8", bytes: 1, kind: "int", npy: "i1", safetensors: "I8" },
  { name: "uint64", bytes: 8, kind: "uint", npy: "u8", safetensors: "U64" },
  { name: "uint32", bytes: 4, kind: "uint", npy: "u4", safetensors: "U32" },
  { name: "uint16", bytes: 2, kind: "uint", npy: "u2", safetensors: "U16" },
  { name: "uint8", bytes: 1, kind: "uint", npy: "u1", safetensors: "U8" },
  { name: "bool", bytes: 1, kind: "bool", npy: "b1", safetensors: "BOOL" },
];

const BY_NAME = new Map(DTYPES.map((dtype) => [dtype.name, dtype]));

export function findDtype(name: string | undefined): Dtype | undefined {
  return BY_NAME.get(name ?? "");
}

/** Like `findDtype`, where an unknown type is the input's fault. */
export function dtypeOf(tensor: { name: string; dtype: string }): Dtype {
  const dtype = findDtype(tensor.dtype);
  if (!dtype) throw new InputError(`${tensor.name} has the dtype ${tensor.dtype}, which faultscene cannot read`);
  return dtype;
}

/** The dtype in which a `.npy` file holds this one's values exactly. */
export function npyDtype(dtype: Dtype): Dtype {
  return dtype.npy ? dtype : dtypeOf({ name: "", dtype: dtype.kind === "complex" ? "complex64" : "float32" });
}

export function is64BitInteger(dtype: Dtype): boolean {
  return dtype.bytes === 8 && !dtype.float;
}

/** The size of one number, of which a complex element has two. */
export const partBytes = ({ kind, bytes }: Dtype) => (kind === "complex" ? bytes / 2 : bytes);

function narrowFloat(bits: number, dtype: Dtype, { mantissaBits, minExponent }: FloatFormat): number {
  if (dtype.name === MX_SCALE) return bits === 0xff ? Number.NaN : 2 ** (bits + minExponent);
  const signBit = dtype.name === FLOAT4 ? 8 : 1 << (partBytes(dtype) * 8 - 1);
  const sign = bits & signBit ? -1 : 1;
  const magnitude = bits & (signBit - 1);
  const exponent = magnitude >> mantissaBits;
  const fraction = (magnitude & ((1 << mantissaBits) - 1)) / (1 << mantissaBits);
  // "fn" types have no infinity, and the 4-bit one no NaN; "fnuz" types spend negative zero on their one NaN.
  if (dtype.name.endsWith("fnuz")) {
    if (bits === signBit) return Number.NaN;
  } else if (dtype.name.endsWith("fn")) {
    if (magnitude === signBit - 1 && dtype.name !== FLOAT4) return Number.NaN;
  } else if (exponent === (signBit - 1) >> mantissaBits) {
    return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN;
  }
  return sign * (exponent === 0 ? fraction * 2 ** minExponent : (1 + fraction) * 2 ** (minExponent + exponent - 1));
}

const tables = new Map<Dtype, Float32Array>();

function widenFloats(codes: Uint8Array | Uint16Array, dtype: Dtype, float: FloatFormat): Float32Array {
  const values = new Float32Array(codes.length);
  // Filling a table of every value costs as much as decoding that many elements.
  const tableSize = 256 ** partBytes(dtype);
  if (codes.length < tableSize / 16) return values.map((_, i) => narrowFloat(codes[i] ?? 0, dtype, float));
  const table = tables.get(dtype) ?? new Float32Array(tableSize).map((_, bits) => narrowFloat(bits, dtype, float));
  tables.set(dtype, table);
  for (let i = 0; i < codes.length; i++) values[i] = table[codes[i] as number] as number;
  return values;
}

interface TypedArrayClass<Values> {
  BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBufferLike, offset: number, length: number): Values;
}

/** Views bytes as wider elements, with a copy only where they are misaligned. */
export function viewAs<Values>(bytes: Uint8Array, type: TypedArrayClass<Values>): Values {
  const aligned = bytes.byteOffset % type.BYTES_PER_ELEMENT === 0 ? bytes : new Uint8Array(bytes);
  return new type(aligned.buffer, aligned.byteOffset, Math.floor(aligned.length / type.BYTES_PER_ELEMENT));
}

function integers(bytes: Uint8Array, dtype: Dtype): Float64Array {
  const signed = dtype.kind === "int";
  if (dtype.bytes === 1) return new Float64Array(signed ? viewAs(bytes, Int8Array) : bytes);
  if (dtype.bytes === 2) return new Float64Array(signed ? viewAs(bytes, Int16Array) : viewAs(bytes, Uint16Array));
  if (dtype.bytes === 4) return new Float64Array(signed ? viewAs(bytes, Int32Array) : viewAs(bytes, Uint32Array));
  const words = viewAs(bytes, Int32Array);
  const values = new Float64Array(words.length >> 1);
  for (let i = 0; i < values.length; i++) {
    const high = words[2 * i + 1] as number;
    values[i] = (signed ? high : high >>> 0) * 2 ** 32 + ((words[2 * i] as number) >>> 0);
  }
  return values;
}

/** Only two kinds of array, so that the loops over them stay fast. */
export type Values = Float32Array | Float64Array;

/**
 * Decodes little-endian elements. A complex number gives two values. Integers beyond 2^53 are rounded: `decodeExact`
 * has them whole.
 */
export function decodeValues(bytes: Uint8Array, dtype: Dtype): Values {
  if (dtype.kind === "bool") return new Float64Array(bytes).map(Math.sign);
  if (!dtype.float) return integers(bytes, dtype);
  const width = partBytes(dtype);
  if (width <= 2) return widenFloats(width === 2 ? viewAs(bytes, Uint16Array) : bytes, dtype, dtype.float);
  return dtype.float.mantissaBits === 23 ? viewAs(bytes, Float32Array) : viewAs(bytes, Float64Array);
}

/** One of the little-endian elements in `bytes`: a bigint for 64-bit integers, the real part of a complex number. */
export function decodeExact(bytes: Buffer, dtype: Dtype, position = 0): number | bigint {
  const offset = position * dtype.bytes;
  if (!is64BitInteger(dtype)) return decodeValues(bytes.subarray(offset, offset + dtype.bytes), dtype)[0] ?? Number.NaN;
  return dtype.kind === "int" ? bytes.readBigInt64LE(offset) : bytes.readBigUInt64LE(offset);
}

/** The distance from `value` to the next float away from zero. */
export function ulpAt(value: number, { mantissaBits, minExponent }: FloatFormat): number {
  const magnitude = Math.abs(value);
  let exponent = Math.floor(Math.log2(magnitude));
  if (2 ** exponent > magnitude) exponent--;
  return 2 ** (Math.max(exponent, minExponent) - mantissaBits);
}

/** The shortest text that names this value of this dtype, with NumPy's "nan" and "inf". */
export function formatValue(value: number | bigint, dtype: Dtype): string {
  if (typeof value === "bigint" || !dtype.float) return String(value);
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf";
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return String(value);
  const slack = ulpAt(value, dtype.float) / 4;
  for (let digits = 4; digits < 17; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.abs(rounded - value) <= slack) return shortNumber(rounded);
  }
  return shortNumber(value);
}

function shortNumber(value: number): string {
  const magnitude = Math.abs(value);
  return magnitude >= 1e9 || (magnitude > 0 && magnitude < 1e-4) ? value.toExponential() : String(value);
}
