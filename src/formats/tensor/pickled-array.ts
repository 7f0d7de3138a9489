/** A NumPy array inside a pickle, whose bytes the pickle itself holds. */
import { memorySource } from "../bytes.js";
import { PickleObject, type PickleValue } from "../pickle.js";
import { DTYPES } from "./dtype.js";
import { columnMajorStrides, isShape, type StoredTensor } from "./tensor.js";

export const NUMPY_ARRAY = /^numpy\..*\._(?:reconstruct|frombuffer)$/;

/** Protocol 2 has no bytes, and spells them as a call of `_codecs.encode` or of `bytes`. */
export function bytesIn(value: PickleValue | undefined): Buffer | undefined {
  if (Buffer.isBuffer(value)) return value;
  if (!(value instanceof PickleObject)) return undefined;
  const [text] = value.args;
  if (value.type === "_codecs.encode" && typeof text === "string") {
    // In place, since a pickle may refer to one array many times.
    value.args[0] = Buffer.from(text, "latin1");
  }
  if (value.type === "_codecs.encode" && Buffer.isBuffer(value.args[0])) return value.args[0];
  return value.type.endsWith(".bytes") && text === undefined ? Buffer.alloc(0) : undefined;
}

function fieldsOf({ type, args, state }: PickleObject) {
  if (type.endsWith("_frombuffer")) {
    const [content, dtype, shape, order] = args;
    // Any other order comes with a permutation of the axes.
    return order === "C" || order === "F" ? { content, dtype, shape, isColumnMajor: order === "F" } : {};
  }
  const [, shape, dtype, isColumnMajor, content] = Array.isArray(state) ? state : [];
  return { content, dtype, shape, isColumnMajor };
}

/** The items of an array of Python objects, which is what `np.save` makes of a dict. */
export function objectsIn(array: PickleObject): PickleValue[] | undefined {
  const { content } = fieldsOf(array);
  return Array.isArray(content) ? content : undefined;
}

/** `undefined` for an array of anything but numbers. */
export function pickledArray(array: PickleObject, name: string): StoredTensor | undefined {
  const { content, dtype: type, shape, isColumnMajor } = fieldsOf(array);
  const bytes = bytesIn(content);
  if (!(type instanceof PickleObject) || !bytes || !isShape(shape)) return undefined;
  const dtype = DTYPES.find(({ npy }) => npy !== undefined && npy === type.args[0]);
  if (!dtype) return undefined;
  return {
    name,
    dtype: dtype.name,
    shape,
    strides: isColumnMajor ? columnMajorStrides(shape) : undefined,
    bigEndian: Array.isArray(type.state) && type.state[1] === ">",
    data: memorySource(bytes, name),
  };
}
