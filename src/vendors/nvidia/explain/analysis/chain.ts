/** Lists the steps from an index to an address. */

import type { ChainStep, Scalar, Terms } from "../../../../model/operands.js";
import { sole } from "../../../../util/lists.js";
import { hex } from "../../../../util/units.js";
import { keyOf } from "../../isa/emulator/provenance.js";
import type { LaneValue } from "../../isa/emulator/value.js";
import type { AddressExpression } from "./address-expression.js";
import type { Context } from "./context.js";
import { nameOf } from "./element.js";
import { type Term, termsOf } from "./formula.js";
import type { Wrap } from "./overflow.js";
import { parameterOf } from "./pointer.js";
import type { LoadedElement } from "./site.js";

const MAX_STEPS = 6;
const MAX_FACTORS = 4;

const pcOf = ({ value: { origin } }: LaneValue): number | undefined =>
  origin.kind === "computed" ? origin.step.pc : origin.kind === "loaded" ? origin.access.step.pc : undefined;

export function lineOf({ context }: AddressExpression, laneValue: LaneValue): number | undefined {
  const pc = pcOf(laneValue);
  return pc === undefined ? undefined : context.lineAt(pc);
}

/** A number, with its name in the source. Unless it is the code's or the launch's own, it may come from a tensor. */
export function scalarOf(context: Context, laneValue: LaneValue, number: string): Scalar {
  const { origin } = laneValue.value;
  const parameter = parameterOf(context, laneValue);
  if (parameter) return { name: parameter.bytes <= 8 ? parameter.name : undefined, constant: number };
  if (origin.kind !== "special") return origin.kind === "literal" ? { constant: number } : { value: number };
  const [, register, axis = ""] = origin.name.match(/^(TID|CTAID)\.(.)$/) ?? [];
  const inTriton = register === "CTAID" ? `program_id(${"XYZ".indexOf(axis)})` : undefined;
  const inCuda = register && `${register === "TID" ? "threadIdx" : "blockIdx"}.${axis.toLowerCase()}`;
  return { builtin: context.site.language === "triton" ? inTriton : inCuda, constant: number };
}

function numberAt({ formula, addresses }: AddressExpression, laneValue: LaneValue): string {
  const value = formula.valueOf(laneValue);
  return addresses.has(keyOf(laneValue)) ? hex(BigInt.asUintN(64, value)) : String(value);
}

/** A term whose factors are themselves products, as one product. It is kept as it was unless that shows a name. */
function speltOut({ context, formula }: AddressExpression, term: Term): Term {
  const flatten = ({ scale, factors }: Term, depth: number): Term => {
    const parts = factors.map((factor): Term => {
      const inner = termsOf(factor)?.filter(
        (each) => each.scale !== 0n && each.factors.every((one) => formula.valueOf(one)),
      );
      const only = depth < MAX_FACTORS ? sole(inner ?? []) : undefined;
      return only?.factors.length ? flatten(only, depth + 1) : { scale: 1n, factors: [factor] };
    });
    return {
      scale: parts.reduce((all, part) => all * part.scale, scale),
      factors: parts.flatMap((part) => part.factors),
    };
  };
  const names = ({ factors }: Term) =>
    factors.map((factor) => scalarOf(context, factor, "")).filter(({ name, builtin }) => name ?? builtin).length;
  const flat = flatten(term, 0);
  return flat.factors.length <= MAX_FACTORS && names(flat) > names(term) ? flat : term;
}

/** The sum of products that makes up a value, less the terms that are always zero. */
export function expressionOf(expression: AddressExpression, laneValue: LaneValue, isSpeltOut = true): Terms {
  const { context, formula, pointer } = expression;
  const isZero = (factor: LaneValue): boolean =>
    formula.valueOf(factor) === 0n &&
    (factor.value.origin.kind === "literal" || (isSpeltOut && factor.value.origin.kind === "computed"));
  const operandOf = (factor: LaneValue): Scalar =>
    pointer && keyOf(factor) === keyOf(pointer.low)
      ? nameOf(context, pointer)
      : scalarOf(context, factor, numberAt(expression, factor));
  const terms = (termsOf(laneValue) ?? [{ scale: 1n, factors: [laneValue] }]).map((term) =>
    isSpeltOut ? speltOut(expression, term) : term,
  );
  return terms
    .filter(({ scale, factors }) => scale !== 0n && !factors.some(isZero))
    .map(({ scale, factors }) => {
      const size = String(scale < 0n ? -scale : scale);
      // A term with no factors is what a mask took off an index.
      const scalars = factors.length === 0 ? [{ value: size }] : size === "1" ? [] : [{ constant: size }];
      return { negative: scale < 0n || undefined, factors: [...factors.map(operandOf), ...scalars] };
    });
}

export function elementStep(expression: AddressExpression, laneValue: LaneValue, { value }: LoadedElement): ChainStep {
  return { step: "element", value, line: lineOf(expression, laneValue) };
}

/** Whether a step is one bare number, and so says no more than its result. */
function isTrivial({ terms: [term, ...others] = [], value }: ChainStep): boolean {
  const [factor, ...more] = term && !term.negative && others.length === 0 ? term.factors : [];
  return (
    !!factor && more.length === 0 && !factor.name && !factor.builtin && (factor.value ?? factor.constant) === value
  );
}

/** The arithmetic from `from` to the address, ending in the access. A long loop is cut to its first and last steps. */
export function chainFrom(expression: AddressExpression, from: LaneValue[], wrap?: Wrap): ChainStep[] {
  const { context, formula } = expression;
  const used = new Set(from.flatMap((laneValue) => formula.usersOf(laneValue)));
  const before = formula.laneValues.filter(
    (laneValue) => used.has(laneValue) && (!wrap || laneValue.value.serial < wrap.laneValue.value.serial),
  );
  const shown =
    before.length > MAX_STEPS ? [...before.slice(0, MAX_STEPS / 2), ...before.slice(-MAX_STEPS / 2)] : before;
  const steps = [...shown, ...(wrap ? [wrap.laneValue] : [])].map((laneValue): ChainStep => {
    return {
      step: "arithmetic",
      terms: expressionOf(expression, laneValue, false),
      value: numberAt(expression, laneValue),
      line: lineOf(expression, laneValue),
    };
  });
  if (wrap) steps.push({ step: "wrap", value: String(wrap.kept), line: lineOf(expression, wrap.laneValue) });
  const address = hex(formula.access.exactAddress(formula.lane));
  return [
    ...steps.filter((step) => !isTrivial(step) && step.value !== address),
    { step: formula.access.use.kind, value: address, line: context.lineAt(formula.access.step.pc) },
  ];
}
