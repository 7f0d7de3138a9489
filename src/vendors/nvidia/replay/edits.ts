/** `--set`: changes one scalar argument, or one element of a buffer. */

import { isPointerType, pointeeType, scalarType } from "../../../execution/types.js";
import { type Dtype, decodeValues, findDtype } from "../../../formats/tensor/dtype.js";
import { elementCount, indexAt, rowMajorStrides } from "../../../formats/tensor/tensor.js";
import type { Argument } from "../../../model/kernel.js";
import { type BufferInfo, elementOffset } from "../../../model/tensor.js";
import { InputError } from "../../../util/errors.js";

export type InputEdit = { argument: number; content: Buffer } | { address: bigint; content: Buffer };

const ASSIGNMENT = /^\s*(?<name>.+?)\s*(?:\[(?<index>[-\d\s,]+)\])?\s*(?::\s*(?<dtype>\w+))?\s*=\s*(?<value>\S+)\s*$/;
const SPECIAL_FLOATS: Record<string, number> = { nan: Number.NaN, inf: Infinity, "+inf": Infinity, "-inf": -Infinity };

function encodeInteger(text: string, dtype: Dtype): Buffer | undefined {
  const [, sign, digits] =
    /^([-+]?)(0x[\da-f]+|\d+)$/i.exec({ true: "1", false: "0" }[text.toLowerCase()] ?? text) ?? [];
  if (!digits) return undefined;
  const [value, bits] = [sign === "-" ? -BigInt(digits) : BigInt(digits), 8 * dtype.bytes];
  if ((dtype.name.startsWith("int") ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value)) !== value) {
    return undefined;
  }
  return Buffer.from(BigInt64Array.of(value).buffer, 0, dtype.bytes);
}

/** A narrow float has few enough values to look through. */
function nearestNarrowFloat(value: number, dtype: Dtype): Buffer | undefined {
  const patterns = (dtype.bytes === 1 ? new Uint8Array(1 << 8) : new Uint16Array(1 << 16)).map((_, bits) => bits);
  const values = [...decodeValues(new Uint8Array(patterns.buffer), dtype)];
  let best = values.findIndex((each) => Object.is(each, value));
  if (best < 0 && Number.isFinite(value)) {
    best = values.reduce(
      (nearest, each, bits) => (Math.abs(each - value) < Math.abs((values[nearest] ?? 0) - value) ? bits : nearest),
      0,
    );
  }
  return best < 0 ? undefined : Buffer.from(patterns.buffer, best * dtype.bytes, dtype.bytes);
}

function encodeFloat(text: string, dtype: Dtype): Buffer | undefined {
  const special = SPECIAL_FLOATS[text.toLowerCase()];
  const value = special ?? Number(text);
  if (dtype.kind !== "float" || (special === undefined && Number.isNaN(value))) return undefined;
  if (dtype.bytes <= 2) return nearestNarrowFloat(value, dtype);
  return Buffer.from((dtype.bytes === 8 ? Float64Array : Float32Array).from([value]).buffer);
}

function encode(text: string, dtype: Dtype | undefined, target: string): Buffer {
  if (!dtype) throw new InputError(`the type of ${target} is not known: give it, as in '${target}:int64=${text}'`);
  const content = dtype.float ? encodeFloat(text, dtype) : encodeInteger(text, dtype);
  if (!content) throw new InputError(`${target} is ${dtype.name}, which cannot hold ${text}`);
  return content;
}

interface Target {
  argument?: number;
  type?: string;
  value?: string;
  buffer?: BufferInfo;
}

/** By a parameter's name, by "arg" and its number, or by the host's name for a tensor. */
function findTarget(name: string, all: Argument[]): Target {
  const argument = all.findIndex((each, at) => name === each.name || name === `arg${at}`);
  if (argument >= 0) return { argument, ...all[argument] };
  const pointers = all.flatMap((each): Target[] => [each, ...(each.pointers ?? [])]);
  const target = pointers.find(({ buffer }) => buffer?.name === name);
  if (target) return target;
  const inStruct = /^arg(\d+)\+(\d+)$/.exec(name);
  const field = inStruct && all[Number(inStruct[1])]?.pointers?.find(({ offset }) => offset === Number(inStruct[2]));
  if (field) return field;
  const known = [
    ...all.map((each, at) => each.name ?? `arg${at}`),
    ...pointers.flatMap(({ buffer }) => buffer?.name ?? []),
  ];
  throw new InputError(`the kernel has no argument ${name}; it has ${[...new Set(known)].join(", ") || "none"}`);
}

/** With a shape, the index is the tensor's. Without, it counts elements from the pointer. */
function elementAddress({ value, buffer }: Target, index: number[], width: number, label: string): bigint {
  if (!buffer?.address || buffer.bytes === undefined || value === undefined) {
    throw new InputError(`${label} is in no known buffer`);
  }
  const [start, { shape }, [first = 0]] = [BigInt(buffer.address), buffer, index];
  if (!shape) {
    const address = BigInt(value) + BigInt(first * width);
    if (index.length === 1 && address >= start && address + BigInt(width) <= start + BigInt(buffer.bytes)) {
      return address;
    }
    throw new InputError(`${label} is outside its buffer of ${buffer.bytes} bytes, which takes one index`);
  }
  const full = index.length === 1 && first >= 0 && first < elementCount(shape) ? indexAt(shape, first) : index;
  if (full.length !== shape.length || full.some((at, axis) => at < 0 || at >= (shape[axis] ?? 0))) {
    throw new InputError(`${label} is outside the shape [${shape.join(", ")}]`);
  }
  const strides = buffer.strides ?? rowMajorStrides(shape);
  return start + BigInt(elementOffset(full, strides) * width);
}

export function parseEdit(text: string, all: Argument[]): InputEdit {
  const { name, index, dtype: dtypeName, value } = ASSIGNMENT.exec(text)?.groups ?? {};
  const indexes = index?.split(",").map((each) => Number.parseInt(each, 10));
  if (!name || !value || indexes?.some((each) => !Number.isSafeInteger(each))) {
    throw new InputError(`--set takes NAME=VALUE or 'NAME[INDEX]=VALUE', not ${text}`);
  }
  const target = findTarget(name, all);
  const given = findDtype(dtypeName);
  if (dtypeName && !given) throw new InputError(`${dtypeName} is not a dtype; int32 and float32 are`);
  if (indexes) {
    const label = `${name}[${indexes.join(", ")}]`;
    const dtype = findDtype(target.buffer?.dtype) ?? given ?? pointeeType(target.type);
    const content = encode(value, dtype, label);
    return { address: elementAddress(target, indexes, content.length, label), content };
  }
  if (target.argument === undefined) {
    throw new InputError(`${name} is a tensor: give an index, as in '${name}[0]=${value}'`);
  }
  const dtype = given ?? (isPointerType(target.type) ? findDtype("uint64") : scalarType(target.type));
  return { argument: target.argument, content: encode(value, dtype, name) };
}
