/** Finds the saved bytes of a finding's buffers in its scene, and summarises them. */

import { findDtype } from "../formats/tensor/dtype.js";
import { isShape, type StoredTensor } from "../formats/tensor/tensor.js";
import { familiarName } from "../model/kernel.js";
import type { Finding } from "../model/report.js";
import type { BufferInfo } from "../model/tensor.js";
import type { Scene } from "../scene/open.js";
import { summarise } from "../tensors/summary.js";
import { InputError } from "../util/errors.js";
import { savedFrom, savedRanges } from "./saved-bytes.js";

const SUMMARISED_ELEMENTS = 2 ** 21;

export interface SavedBuffer {
  buffer: BufferInfo;
  /** Named as the report names it. Bytes whose type is not known are "uint8". */
  tensor: StoredTensor;
  /** Where in it the kernel's pointer is, in bytes. A pool holds many tensors. */
  pointsAt: number;
}

function namedBuffers(finding: Finding): { name: string; buffer: BufferInfo; value?: string }[] {
  return (finding.arguments ?? []).flatMap((argument, position) => {
    const name = familiarName(argument.name, argument.buffer?.name) ?? `argument${position}`;
    const inner = (argument.pointers ?? []).map((pointer) => ({
      ...pointer,
      name: pointer.buffer?.name ?? `${name}.at${pointer.offset}`,
    }));
    return [{ ...argument, name }, ...inner].flatMap(({ name, buffer, value }) =>
      buffer ? { name, buffer, value } : [],
    );
  });
}

function savedTensor(name: string, buffer: BufferInfo, scene: Scene): StoredTensor | undefined {
  const data = buffer.address && savedFrom(savedRanges(scene), BigInt(buffer.address), buffer.bytes);
  if (!data) return undefined;
  const { shape, strides } = buffer;
  const { name: dtype, bytes } = findDtype(buffer.dtype) ?? { name: undefined, bytes: 1 };
  if (dtype && isShape(shape) && (strides ?? shape).length === shape.length) {
    return { name, dtype, shape, strides, data };
  }
  return { name, dtype: dtype ?? "uint8", shape: [Math.floor((buffer.bytes ?? data.size) / bytes)], data };
}

export function savedBuffers(finding: Finding, scene: Scene): SavedBuffer[] {
  return namedBuffers(finding).flatMap(({ name, buffer, value }) => {
    const tensor = savedTensor(name, buffer, scene);
    return tensor ? { buffer, tensor, pointsAt: Number(value) - Number(buffer.address) || 0 } : [];
  });
}

/** Gives a summary to each buffer of a known dtype that has none and whose bytes are in the scene. */
export function addSummaries(finding: Finding, scene: Scene): void {
  let left = SUMMARISED_ELEMENTS;
  // The small ones first: they are the index tensors, and they leave their share to the large.
  const waiting = savedBuffers(finding, scene)
    .filter(({ buffer }) => !buffer.summary && findDtype(buffer.dtype))
    .sort((a, b) => a.tensor.data.size - b.tensor.data.size);
  for (const [done, { buffer, tensor }] of waiting.entries()) {
    try {
      buffer.summary = summarise(tensor, left / (waiting.length - done));
      left -= buffer.summary.count;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }
}
