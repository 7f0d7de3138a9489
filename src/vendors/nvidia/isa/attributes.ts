/** A kernel's `.nv.info` section: how it takes its arguments, and how it must be launched. */
import type { Parameter, ParameterLayout } from "../../../execution/kernel-code.js";
import { Cursor } from "../../../formats/elf/cursor.js";

export interface KernelAttributes extends ParameterLayout {
  /** Where the arguments start in constant bank 0. */
  parameterBase?: number;
}

const WITH_PAYLOAD = 4;
const GLOBAL_SPACE = 4;
const Attribute = { parameterBank: 0x0a, requiredBlockDim: 0x10, parameter: 0x17, largeParameter: 0x45 } as const;

function* records(bytes: Buffer): Generator<[attribute: number, payload: Buffer]> {
  for (const cursor = new Cursor(bytes, "a kernel's attributes"); cursor.left >= 4; ) {
    const [format, attribute, length] = [cursor.u8(), cursor.u8(), cursor.u16()];
    if (format === WITH_PAYLOAD) yield [attribute, cursor.take(Math.min(length, cursor.left))];
  }
}

function parameterSlot(attribute: number, payload: Buffer): Parameter {
  const [offset, word] = [payload.readUInt16LE(6), payload.readUInt32LE(8)];
  if (attribute === Attribute.largeParameter) return { offset, bytes: word & 0xffff };
  return { offset, bytes: word >>> 18, globalPointer: ((word >> 8) & 15) === GLOBAL_SPACE };
}

export function readAttributes(bytes: Buffer): KernelAttributes {
  const attributes: KernelAttributes = { parameters: [] };
  const slots = new Map<number, Parameter>();
  for (const [attribute, payload] of records(bytes)) {
    if (attribute === Attribute.parameterBank && payload.length >= 8) {
      attributes.parameterBase = payload.readUInt16LE(4);
    }
    if (payload.length < 12) continue;
    if (attribute === Attribute.parameter || attribute === Attribute.largeParameter) {
      slots.set(payload.readUInt16LE(4), parameterSlot(attribute, payload));
    }
    if (attribute === Attribute.requiredBlockDim) {
      attributes.requiredBlockDim = [payload.readUInt32LE(0), payload.readUInt32LE(4), payload.readUInt32LE(8)];
    }
  }
  // A gap in the ordinals would shift every later argument's number.
  for (let slot = slots.get(0); slot; slot = slots.get(attributes.parameters.length)) attributes.parameters.push(slot);
  return attributes;
}
