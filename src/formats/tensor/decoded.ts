/** Tensors whose stored bytes are not their elements, read as if they were. */
import { checkedSource } from "../bytes.js";
import { dtypeOf, FLOAT4, partBytes } from "./dtype.js";
import { readElements, savedElements } from "./elements.js";
import type { StoredTensor } from "./tensor.js";

/** Two 4-bit floats lie in each element of `packed`, the first in its low bits. `shape` counts the floats. */
export function unpackedFloat4(packed: StoredTensor, shape: number[]): StoredTensor {
  const pairs = { ...packed, dtype: "uint8" };
  const data = checkedSource(packed.data.name, 2 * savedElements(pairs), (offset, length) => {
    const first = Math.floor(offset / 2);
    const bytes = length > 0 ? readElements(pairs, first, Math.ceil((offset + length) / 2) - first) : Buffer.alloc(0);
    const codes = Buffer.allocUnsafeSlow(length);
    for (let i = 0, at = offset % 2; i < length; i++, at++)
      codes[i] = ((bytes[at >> 1] as number) >> (4 * (at & 1))) & 15;
    return codes;
  });
  return { name: packed.name, dtype: FLOAT4, shape, data };
}

/** PyTorch keeps a negated or conjugate view as a flag beside the old bytes. The dtype must have a sign bit. */
export function withSignsFlipped(tensor: StoredTensor, flips: { real: boolean; imaginary: boolean }): StoredTensor {
  const dtype = dtypeOf(tensor);
  const [width, part] = [dtype.bytes, partBytes(dtype)];
  const signByte = tensor.bigEndian ? 0 : part - 1;
  const signs = Buffer.alloc(width);
  if (flips.real) signs[signByte] = 0x80;
  if (flips.imaginary && part < width) signs[part + signByte] = 0x80;
  const data = checkedSource(tensor.data.name, tensor.data.size, (offset, length) => {
    const bytes = Buffer.from(tensor.data.read(offset, length));
    for (let i = 0; i < length; i++) bytes[i] = (bytes[i] as number) ^ (signs[(offset + i) % width] as number);
    return bytes;
  });
  return { ...tensor, data };
}
