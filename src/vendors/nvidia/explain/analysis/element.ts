/** Names the element of a buffer that a loaded word is. */
import { type Dtype, decodeExact, findDtype, formatValue } from "../../../../formats/tensor/dtype.js";
import { rowMajorStrides } from "../../../../formats/tensor/tensor.js";
import type { BufferInfo } from "../../../../model/tensor.js";
import { hex } from "../../../../util/units.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import type { LaneValue } from "../../isa/emulator/value.js";
import type { Context } from "./context.js";
import { Formula } from "./formula.js";
import { otherHalf, type Pointer, pointerOf } from "./pointer.js";
import type { LoadedElement } from "./site.js";

/** The dtypes that C++'s and Triton's scalar types stand for. */
const SCALAR_TYPES: Record<string, string> = {
  "signed char|i8": "int8",
  "unsigned char|u8": "uint8",
  "short|i16": "int16",
  "unsigned short|u16": "uint16",
  "int|i32": "int32",
  "unsigned( int)?|u32": "uint32",
  "long( long)?|i64": "int64",
  "unsigned long( long)?|u64": "uint64",
  "float|fp32": "float32",
  "double|fp64": "float64",
  "__half|fp16": "float16",
  "__nv_bfloat16|bf16": "bfloat16",
};

/** What a pointer argument is declared to point to. */
function pointeeOf({ site }: Context, pointer: Pointer | undefined): string | undefined {
  const type = site.parameters[pointer?.argument ?? -1]?.type;
  return type?.includes("*")
    ? type
        .replace("*", "")
        .replace(/\b(const|volatile|restrict|__restrict(__)?)\b/g, "")
        .trim()
    : undefined;
}

/** The type of the elements that a pointer points to, where the tensor or the declaration gives it. */
export function dtypeAt(context: Context, pointer: Pointer | undefined): Dtype | undefined {
  const pointee = pointeeOf(context, pointer) ?? "";
  const declared = Object.entries(SCALAR_TYPES).find(([spellings]) => new RegExp(`^(${spellings})$`).test(pointee));
  return findDtype(pointer?.region?.buffer.dtype ?? declared?.[1]);
}

export function nameOf({ site }: Context, { argument, region }: Pointer): string | undefined {
  const parameter = site.parameters[argument ?? -1];
  return (parameter?.bytes === 8 ? parameter.name : undefined) ?? region?.buffer.name;
}

/** "`table`", "argument 0" or "the buffer at 0x…". */
export function labelOf(context: Context, pointer: Pointer): string {
  const [name, parameter] = [nameOf(context, pointer), context.site.parameters[pointer.argument ?? -1]];
  if (name !== undefined) return `\`${name}\``;
  if (!parameter) return pointer.value === undefined ? "a buffer" : `the buffer at ${hex(pointer.value)}`;
  const argument = parameter.name ? `\`${parameter.name}\`` : `argument ${pointer.argument}`;
  if (parameter.bytes === 8) return argument;
  return pointer.field ? `the buffer at byte ${pointer.field} of ${argument}` : `the buffer in ${argument}`;
}

/** The index of the element at a storage position, if the strides give it one. */
function indexIn({ shape, strides }: BufferInfo, position: number): number[] | undefined {
  if (!shape) return undefined;
  const axes = (strides ?? rowMajorStrides(shape)).map((stride, axis) => ({ stride, axis }));
  const index = shape.map(() => 0);
  let rest = position;
  for (const { stride, axis } of axes.sort((a, b) => b.stride - a.stride)) {
    const along = stride > 0 ? Math.min(Math.floor(rest / stride), (shape[axis] ?? 1) - 1) : 0;
    index[axis] = along;
    rest -= along * stride;
  }
  return rest === 0 && index.every((along) => along >= 0) ? index : undefined;
}

const greatestCommonDivisor = (a: bigint, b: bigint): bigint =>
  b === 0n ? (a < 0n ? -a : a) : greatestCommonDivisor(b, a % b);

/** The size of the structs in an array, as the step by which its indices move the address. */
function structBytes(context: Context, { value: { origin }, lane }: LaneValue): number | undefined {
  if (origin.kind !== "loaded") return undefined;
  const formula = new Formula(context, origin.access, lane);
  const indices = formula.leaves.filter(
    ({ value }) => value.origin.kind !== "literal" && value.origin.kind !== "constant",
  );
  const step = indices.reduce((divisor, leaf) => greatestCommonDivisor(divisor, formula.stepOf(leaf)), 0n);
  return step > 0n && step <= 4096n ? Number(step) : undefined;
}

/** The element's bytes, from the registers; or from memory where the kernel loaded only a part of it. */
function elementValue(
  { site }: Context,
  low: LaneValue,
  high: LaneValue | undefined,
  address: bigint,
  dtype: Dtype,
  isWhole: boolean,
): string | undefined {
  const words = [low, ...(dtype.bytes > 4 ? [high] : [])].map((laneValue) => laneValue && wordOf(laneValue));
  const inRegisters =
    isWhole && !words.includes(undefined) ? Buffer.from(Int32Array.from(words, (word) => word ?? 0).buffer) : undefined;
  const bytes = inRegisters ?? site.read?.(address, dtype.bytes);
  return bytes && formatValue(decodeExact(bytes, dtype), dtype);
}

export interface Usage {
  /** The kernel used it as 64 bits. */
  wide?: boolean;
  float?: boolean;
}

function dtypeOfUse(bytes: number, modifiers: string[], { wide, float }: Usage): Dtype | undefined {
  if (float && bytes >= 4) return findDtype(wide ? "float64" : "float32");
  const bits = 8 * (bytes < 4 ? bytes : wide ? 8 : 4);
  return findDtype(`${modifiers.includes(`U${bits}`) ? "u" : ""}int${bits}`);
}

/** Undefined unless the word is one whole element, at a known place in a known buffer. */
export function elementOf(context: Context, laneValue: LaneValue, usage: Usage): LoadedElement | undefined {
  const { origin } = laneValue.value;
  if (origin.kind !== "loaded" || wordOf(laneValue) === undefined || !((origin.access.known >>> laneValue.lane) & 1))
    return undefined;
  const { access, word } = origin;
  const loadedBytes = access.use.bytes ?? 4;
  const pointer = pointerOf(context, access, laneValue.lane);
  const typed = dtypeAt(context, pointer);
  // Bytes are how untyped memory is passed, so they say nothing of a wider load.
  const dtype =
    typed && (typed.bytes > 1 || loadedBytes === 1)
      ? typed
      : dtypeOfUse(loadedBytes, access.step.instruction.modifiers, usage);
  if (pointer?.value === undefined || !dtype || dtype.bytes < Math.min(loadedBytes, 4)) return undefined;

  const at = access.exactAddress(laneValue.lane) + BigInt(4 * word);
  const tensor = pointer.region?.buffer.dtype === dtype.name ? pointer.region : undefined;
  const offset = Number(at - (tensor?.start ?? pointer.value));
  const address = at - BigInt(offset % dtype.bytes);
  const value = elementValue(context, laneValue, otherHalf(context, laneValue, "high"), address, dtype, address === at);
  const isStruct = !typed && /^(?!void$|char$)[^*]+$/.test(pointeeOf(context, pointer) ?? "");
  const stride = isStruct ? structBytes(context, laneValue) : dtype.bytes;
  if (value === undefined || offset < 0 || !stride) return undefined;

  const position = Math.floor(offset / stride);
  const index = (tensor && indexIn(tensor.buffer, position)) ?? [position];
  const name = nameOf(context, pointer);
  const whole =
    name === undefined
      ? `element ${index.length === 1 ? index : `[${index.join(", ")}]`} of ${labelOf(context, pointer)}`
      : `\`${name}[${index.join(", ")}]\``;
  const label = stride > dtype.bytes ? `the field at byte ${offset % stride} of ${whole}` : whole;
  return {
    address,
    bytes: dtype.bytes,
    float: dtype.kind === "float",
    argument: pointer.argument,
    index,
    value,
    label,
  };
}
