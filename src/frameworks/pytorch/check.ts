/** What a kernel demands of a tensor, and how to find that tensor among its arguments. */

import type { Region } from "../../execution/record.js";
import { argumentBytes, type ResolvedLaunch } from "../../execution/resolved-launch.js";
import { pointeeType, scalarType } from "../../execution/types.js";
import { functionName, splitArguments } from "../../formats/demangle.js";
import type { Dtype } from "../../formats/tensor/dtype.js";
import { elementCount, rowMajorStrides } from "../../formats/tensor/tensor.js";
import type { Dim3 } from "../../model/common.js";

/** A tensor as the kernel walks it, which need not be how the program shaped it. */
export interface View {
  argument?: number;
  address: bigint;
  dtype: Dtype;
  shape: number[];
  /** In elements. */
  strides: number[];
}

export interface IndexRange {
  from: number;
  below: number;
  /** The kernel lets this and what follows through, though it is below `from`. */
  passesFrom?: number;
  /** How many there are, where that is not `below`: the kernel adds something to the index. */
  count?: number;
  /** What is counted: "rows", "classes". */
  of: string;
  ignored?: number;
}

export interface Check {
  view: View;
  valid: IndexRange | "not-negative" | "probability";
  /** The element that the failing block read, where the kernel's shape alone tells. */
  position?: number;
  /** Who owned the memory, when it is another launch's argument. */
  owner?: Region;
}

/** The arguments are not what this release of PyTorch was expected to pass. */
export class UnexpectedLayout extends Error {}

export const MAX_DIMS = 25;
const DIVIDER_BYTES = 12;

/** The size of an `OffsetCalculator` for that many tensors, and so where a closure's next capture lies. */
export function offsetCalculatorBytes(operands: number): number {
  return 8 * Math.ceil((4 + MAX_DIMS * (DIVIDER_BYTES + 4 * operands)) / 8);
}

function known<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new UnexpectedLayout();
  return value;
}

/** Reads a known kernel's arguments by name. Throws `UnexpectedLayout` where they make no sense. */
export class ArgumentReader {
  constructor(
    private readonly launch: ResolvedLaunch,
    readonly block: Dim3 | undefined,
  ) {}

  get kernel(): string {
    return functionName(this.launch.symbol);
  }

  get blocks(): number {
    return known(this.launch.grid)[0];
  }

  integer(name: string): number {
    return this.field(name, 0, this.#bytes(name).length);
  }

  /** A signed integer inside a struct. */
  field(name: string, offset: number, size: number): number {
    const bytes = this.#slice(name, offset, size);
    return size === 8 ? Number(bytes.readBigInt64LE()) : bytes.readIntLE(0, known(size <= 4 ? size : undefined));
  }

  array(name: string, shape: number[], strides = rowMajorStrides(shape)): View {
    return this.#view(name, 0, pointeeType(this.#type(name)), shape, strides);
  }

  /** A `TensorInfo<T, Index>`: a pointer, sizes, strides and their number. */
  tensorInfo(name: string): View {
    const [element = "", index] = splitArguments(/TensorInfo<(.*)>$/.exec(this.#type(name))?.[1] ?? "");
    const width = known(scalarType(index)).bytes;
    const axes = this.#axes(this.field(name, 8 + 2 * MAX_DIMS * width, 4));
    const list = (start: number) => axes.map((axis) => this.field(name, start + axis * width, width));
    return this.#view(name, 0, pointeeType(`${element}*`), list(8), list(8 + MAX_DIMS * width));
  }

  /** The last tensor of the `OffsetCalculator` that a closure starts with. Its axes come fastest first, in bytes. */
  lastOperand(name: string, operands: number, pointerAt: number, dtype: Dtype | undefined): View {
    const axes = this.#axes(this.field(name, 0, 4)).reverse();
    const shape = axes.map((axis) => this.field(name, 4 + DIVIDER_BYTES * axis, 4));
    if (elementCount(shape) !== this.integer("N")) throw new UnexpectedLayout();
    const strideAt = (axis: number) => MAX_DIMS * DIVIDER_BYTES + 4 * operands * (axis + 1);
    const strides = axes.map((axis) => this.field(name, strideAt(axis), 4) / known(dtype).bytes);
    return this.#view(name, pointerAt, dtype, shape, strides);
  }

  #view(name: string, pointerAt: number, dtype: Dtype | undefined, shape: number[], strides: number[]): View {
    if (![...shape, ...strides].every((size) => Number.isSafeInteger(size) && size >= 0)) throw new UnexpectedLayout();
    const address = this.#slice(name, pointerAt, 8).readBigUInt64LE();
    return { argument: this.#index(name), address, dtype: known(dtype), shape, strides };
  }

  #axes(count: number): number[] {
    return Array.from({ length: known(count >= 0 && count <= MAX_DIMS ? count : undefined) }, (_, axis) => axis);
  }

  #index(name: string): number {
    return this.launch.parameters.findIndex((parameter) => parameter.name === name);
  }

  #type(name: string): string {
    return known(this.launch.parameters[this.#index(name)]?.type);
  }

  #bytes(name: string): Buffer {
    return known(argumentBytes(this.launch, this.#index(name)));
  }

  #slice(name: string, offset: number, size: number): Buffer {
    const bytes = this.#bytes(name).subarray(offset, offset + size);
    return known(size > 0 && bytes.length === size ? bytes : undefined);
  }
}
