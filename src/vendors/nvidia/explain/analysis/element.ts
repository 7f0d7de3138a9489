/** Names the element of a buffer that a loaded word is. */

import { pointeeName, scalarType } from "../../../../execution/types.js";
import { type Dtype, decodeExact, findDtype, formatValue } from "../../../../formats/tensor/dtype.js";
import { indexAtOffset } from "../../../../formats/tensor/tensor.js";
import { familiarName } from "../../../../model/kernel.js";
import type { Name } from "../../../../model/operands.js";
import { hex } from "../../../../util/units.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import type { LaneValue } from "../../isa/emulator/value.js";
import type { Context } from "./context.js";
import { Formula } from "./formula.js";
import { otherHalf, type Pointer, pointerOf } from "./pointer.js";
import type { LoadedElement } from "./site.js";

type Target = Pick<Pointer, "argument" | "region">;

function pointeeOf({ site }: Context, pointer: Target | undefined): string | undefined {
  return pointeeName(site.parameters[pointer?.argument ?? -1]?.type);
}

/** The type that the kernel declares a pointer's elements to have. */
export function declaredDtype(context: Context, pointer: Target | undefined): Dtype | undefined {
  const pointee = pointeeOf(context, pointer);
  // A plain `char*` is how untyped memory is passed.
  return pointee === "char" ? undefined : scalarType(pointee);
}

/** The type of the elements that a pointer points to, where the tensor or the declaration gives it. */
export function dtypeAt(context: Context, pointer: Target | undefined): Dtype | undefined {
  const [own, declared] = [findDtype(pointer?.region?.buffer.dtype), declaredDtype(context, pointer)];
  // Triton declares what it was given, which may be a view of the tensor that we know.
  const isView = context.site.language === "triton" && (own?.bytes !== declared?.bytes || own?.kind !== declared?.kind);
  return isView ? (declared ?? own) : (own ?? declared);
}

/** The best name that a pointer's buffer has. */
export function nameOf({ site }: Context, { argument, region, field = 0, value }: Pointer): Name {
  const parameter = site.parameters[argument ?? -1];
  const name = familiarName(parameter?.bytes === 8 ? parameter.name : undefined, region?.buffer.name);
  if (name !== undefined || parameter?.bytes === 8) return { name, argument };
  if (parameter) return { name: parameter.name, argument, field };
  return { address: value === undefined ? undefined : hex(value) };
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
  const index = (tensor && indexAtOffset(tensor.buffer, position)) ?? [position];
  const member = stride > dtype.bytes ? offset % stride : undefined;
  const role = access.use.kind === "atomic" ? ({ role: "counters" } as const) : {};
  const location = { address: hex(address), dtype: dtype.name };
  const operand = { ...nameOf(context, pointer), index, member, ...role, value, location };
  return { address, bytes: dtype.bytes, float: dtype.kind === "float", value, operand };
}
