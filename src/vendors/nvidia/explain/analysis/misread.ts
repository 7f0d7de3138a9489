/** Bad indices whose bits are those of another type. */
import { type OtherType, otherTypeAt } from "../../../../execution/other-type.js";
import type { Claim } from "../../../../model/cause.js";
import { keyOf } from "../../isa/emulator/provenance.js";
import { type AddressExpression, isInValidRange } from "./address-expression.js";
import type { BlamedElement } from "./blame.js";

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

/** What wrote the buffer stored another type there. */
export function otherTypesBits(expression: AddressExpression, blamed: BlamedElement): OtherType | undefined {
  if (blamed.element.float || !isUsedAsLoaded(expression, blamed)) return undefined;
  return otherTypeAt(expression.context.site, blamed.element, validIndexTest(expression, blamed));
}
