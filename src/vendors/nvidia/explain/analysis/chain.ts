/** Writes out the steps from an index to an address. */
import type { Cause } from "../../../../model/kernel.js";
import { hex } from "../../../../util/units.js";
import { keyOf } from "../../isa/emulator/provenance.js";
import type { LaneValue } from "../../isa/emulator/value.js";
import type { AddressExpression } from "./address-expression.js";
import { labelOf } from "./element.js";
import { type Term, termsOf } from "./formula.js";
import { parameterOf } from "./pointer.js";
import type { LoadedElement } from "./site.js";

export type Chain = NonNullable<Cause["chain"]>;

const MAX_STEPS = 6;

const pcOf = ({ value: { origin } }: LaneValue): number | undefined =>
  origin.kind === "computed" ? origin.step.pc : origin.kind === "loaded" ? origin.access.step.pc : undefined;

export function lineOf({ context }: AddressExpression, laneValue: LaneValue): number | undefined {
  const pc = pcOf(laneValue);
  return pc === undefined ? undefined : context.lineAt(pc);
}

/** A leaf's name in the source, where it has one. */
export function sourceName({ context }: AddressExpression, laneValue: LaneValue): string | undefined {
  const { origin } = laneValue.value;
  const parameter = parameterOf(context, laneValue);
  if (parameter) return parameter.name && parameter.bytes <= 8 ? `\`${parameter.name}\`` : undefined;
  const [, register, axis = ""] = origin.kind === "special" ? (origin.name.match(/^(TID|CTAID)\.(.)$/) ?? []) : [];
  if (context.site.language === "triton")
    return register === "CTAID" ? `program_id(${"XYZ".indexOf(axis)})` : undefined;
  return register && `${register === "TID" ? "threadIdx" : "blockIdx"}.${axis.toLowerCase()}`;
}

function operandText(expression: AddressExpression, laneValue: LaneValue): string {
  const { context, formula, pointer } = expression;
  if (pointer && keyOf(laneValue) === keyOf(pointer.low)) return labelOf(context, pointer);
  const [name, value] = [sourceName(expression, laneValue), formula.valueOf(laneValue)];
  return expression.addresses.has(keyOf(laneValue))
    ? hex(BigInt.asUintN(64, value))
    : name
      ? `${name} (${value})`
      : String(value);
}

/** "530000 × `stride` (4096) + 11". */
export function expressionOf(expression: AddressExpression, laneValue: LaneValue): string {
  const isZero = (factor: LaneValue): boolean =>
    factor.value.origin.kind === "literal" && expression.formula.valueOf(factor) === 0n;
  const termText = ({ scale, factors }: Term): string => {
    const size = scale < 0n ? -scale : scale;
    return `${scale < 0n ? "-" : "+"} ${[...factors.map((factor) => operandText(expression, factor)), ...(size === 1n && factors.length > 0 ? [] : [size])].join(" × ")}`;
  };
  const terms = termsOf(laneValue)?.filter(({ scale, factors }) => scale !== 0n && !factors.some(isZero));
  return (
    terms?.map(termText).join(" ").replace(/^\+ /, "").replaceAll("+ -", "- ") ?? operandText(expression, laneValue)
  );
}

export function elementStep(
  expression: AddressExpression,
  laneValue: LaneValue,
  { label, value }: LoadedElement,
): Chain[number] {
  return { text: label, value, line: lineOf(expression, laneValue) };
}

/** The arithmetic from `from` to the address, ending in the access. A long loop is cut to its first and last steps. */
export function chainFrom(
  expression: AddressExpression,
  from: LaneValue[],
  wrap?: { laneValue: LaneValue; kept: bigint },
): Chain {
  const { context, formula, addresses } = expression;
  const used = new Set(from.flatMap((laneValue) => formula.usersOf(laneValue)));
  const before = formula.laneValues.filter(
    (laneValue) => used.has(laneValue) && (!wrap || laneValue.value.serial < wrap.laneValue.value.serial),
  );
  const shown =
    before.length > MAX_STEPS ? [...before.slice(0, MAX_STEPS / 2), ...before.slice(-MAX_STEPS / 2)] : before;
  const steps = shown.map((laneValue) => {
    const value = formula.valueOf(laneValue);
    return {
      text: expressionOf(expression, laneValue),
      value: addresses.has(keyOf(laneValue)) ? hex(BigInt.asUintN(64, value)) : String(value),
      line: lineOf(expression, laneValue),
    };
  });
  if (wrap) {
    const line = lineOf(expression, wrap.laneValue);
    steps.push({
      text: expressionOf(expression, wrap.laneValue),
      value: String(formula.valueOf(wrap.laneValue)),
      line,
    });
    steps.push({ text: "wrapped to 32 bits", value: String(wrap.kept), line });
  }
  const address = hex(formula.access.exactAddress(formula.lane));
  const arithmetic = steps.filter(({ text, value }) => text !== value && value !== address);
  return [
    ...arithmetic,
    { text: `address of the ${formula.access.use.kind}`, value: address, line: context.lineAt(formula.access.step.pc) },
  ];
}
