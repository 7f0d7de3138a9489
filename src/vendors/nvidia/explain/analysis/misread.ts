/** Bad indices whose bits are those of another type. */
import { decodeExact, findDtype, formatValue } from "../../../../formats/tensor/dtype.js";
import { FIND_THE_WRITER } from "../../../../model/advice.js";
import type { Claim } from "../../../../model/cause.js";
import type { Scalar } from "../../../../model/operands.js";
import { keyOf } from "../../isa/emulator/provenance.js";
import { type AddressExpression, isInValidRange } from "./address-expression.js";
import type { BlamedElement } from "./blame.js";

interface OtherType {
  bits: { dtype: string; scalars: Scalar[] };
  advice: string;
}

/** One value can be anything by chance, so this many elements beside it are looked at, and this many must be alike. */
const NEIGHBOURS = { read: 16, alike: 3 };
const EVERYDAY_FLOATS = { least: 1e-6, most: 1e6 };

const isUsedAsLoaded = ({ fit, formula }: AddressExpression, { load }: BlamedElement): boolean =>
  fit.kind !== "unexplained" && formula.leaves.some((leaf) => keyOf(leaf) === keyOf(load));

function validIndexTest(expression: AddressExpression, { leaf }: BlamedElement): (index: number | bigint) => boolean {
  const step = expression.formula.stepOf(leaf);
  return (index) => expression.pointer?.region !== undefined && isInValidRange(expression, BigInt(index) * step);
}

/** The tensor's type is known, and the kernel used its bytes as an integer that they are not. */
export function misreadIndex(
  expression: AddressExpression,
  blamed: BlamedElement,
): { claim: Claim; advice: string } | undefined {
  const { context, formula } = expression;
  const { element, leaf } = blamed;
  const { dtype, shape } = context.regionAt(element.address)?.buffer ?? {};
  if (!dtype || !isUsedAsLoaded(expression, blamed)) return undefined;
  const isWide = formula.highOf(leaf) !== undefined;
  const isJoined =
    isWide && element.bytes < 8 && !element.float && validIndexTest(expression, blamed)(BigInt(element.value));
  if (!element.float && !isJoined) return undefined;
  const { name, argument, address, field } = element.operand;
  const usedAs = isWide ? "int64" : "int32";
  return {
    claim: {
      ...{ kind: "wrong-layout", extent: { name, argument, address, field, shape }, dtype, usedAs },
      ...{ element: element.operand, value: String(formula.valueOf(leaf)) },
    },
    advice: `Convert it to ${usedAs} before the launch.`,
  };
}

/** The element, and then those beside it that were saved and are not zero. */
function elementsAround({ context }: AddressExpression, { element: { address, bytes } }: BlamedElement): Buffer[] {
  const region = context.regionAt(address);
  const steps = Array.from({ length: NEIGHBOURS.read + 1 }, (_, at) => (at % 2 ? (at + 1) / 2 : -at / 2));
  return steps
    .map((step) => address + BigInt(step * bytes))
    .flatMap((near) => (context.regionAt(near)?.start === region?.start && context.site.read?.(near, bytes)) || [])
    .filter((each) => each.some(Boolean));
}

/** One that is the same throughout may be a sentinel. */
const areVaried = (elements: Buffer[]): boolean =>
  new Set(elements.map((element) => element.toString("hex"))).size > NEIGHBOURS.alike;

function asTwoIntegers(own: Buffer, around: Buffer[], isValid: (index: number) => boolean): OtherType | undefined {
  const halvesOf = (element: Buffer): number[] => [element.readInt32LE(0), element.readInt32LE(4)];
  const pairs = around.filter((element) => element.readInt32LE(4) > 0);
  if (pairs.length <= NEIGHBOURS.alike || !around.flatMap(halvesOf).every(isValid)) return undefined;
  return {
    bits: { dtype: "int32", scalars: halvesOf(own).map((half) => ({ value: String(half) })) },
    advice: FIND_THE_WRITER.integers,
  };
}

function asFloat(own: Buffer, around: Buffer[]): OtherType | undefined {
  const dtype = findDtype(`float${8 * own.length}`);
  const sizes = around.map((element) => Math.abs(own.length === 4 ? element.readFloatLE() : element.readDoubleLE()));
  const isEveryday = (size: number): boolean => size >= EVERYDAY_FLOATS.least && size <= EVERYDAY_FLOATS.most;
  // Large integers that lie close together are floats too, but ones that hardly differ.
  if (!dtype || !sizes.every(isEveryday) || Math.max(...sizes) < 1.5 * Math.min(...sizes)) return undefined;
  return {
    bits: { dtype: dtype.name, scalars: [{ value: formatValue(decodeExact(own, dtype), dtype) }] },
    advice: FIND_THE_WRITER.floats,
  };
}

/** What wrote the buffer stored another type there: every element around the bad one makes sense only as that. */
export function otherTypesBits(expression: AddressExpression, blamed: BlamedElement): OtherType | undefined {
  const { bytes, float } = blamed.element;
  if (float || bytes < 4 || !isUsedAsLoaded(expression, blamed)) return undefined;
  const around = elementsAround(expression, blamed);
  const [own] = around;
  if (!own || !areVaried(around)) return undefined;
  return (bytes === 8 && asTwoIntegers(own, around, validIndexTest(expression, blamed))) || asFloat(own, around);
}
