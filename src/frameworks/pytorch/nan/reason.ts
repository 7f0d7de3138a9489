/** Why an operator gave NaN or Inf, from its operands and from the same call in float64. */
import type { Claim } from "../../../model/cause.js";
import type { NonFiniteReason } from "../../../model/non-finite.js";
import type { NanRecord, Origin } from "./record.js";

export type NonFiniteClaim = Extract<Claim, { kind: "non-finite" }>;

const LARGEST: Record<string, number> = {
  float8_e4m3fn: 448,
  float8_e5m2: 57344,
  float16: 65504,
  bfloat16: 3.3895e38,
  float32: 3.4028e38,
  float64: 1.7976e308,
};
const DIVISIONS = /^(?:div|true_divide|floor_divide|remainder|fmod)$/;
const ROOTS_AND_LOGARITHMS = /^(?:r?sqrt|log(?:2|10)?|pow)$/;
const BOUNDED_DOMAINS = /^(?:acos|asin|acosh|atanh|logit|log1p|erfinv|lgamma|digamma)$/;
/** From finite inputs, these can fail in no other way. */
const CAN_ONLY_OVERFLOW = /^(?:exp(?:2|m1)?|sinh|cosh|mul|add|sub|sum|prod|cum(?:sum|prod)|(?:add|b)?mm|pow|div)$/;

const numberOf = (text: string | undefined): number => Number(text?.replace("inf", "Infinity") ?? Number.NaN);
const rounded = (value: number): string => Number(value.toPrecision(5)).toString();
const short = (value: number): string => (Math.abs(value) < 1e7 ? rounded(value) : value.toExponential(2));

export const kindOf = ({ value }: Origin): string => ({ nan: "NaN", "-inf": "-Inf" })[value] ?? "Inf";

function atOperands({ primitive, operator, backward, operands = [] }: Origin): NonFiniteReason | undefined {
  const [first = Number.NaN, second] = operands.map(numberOf);
  const atPole = backward && ROOTS_AND_LOGARITHMS.test(operator.replace(/_$/, ""));
  if (DIVISIONS.test(primitive) && second === 0) {
    return atPole ? "at-zero" : first === 0 ? "zero-by-zero" : "division-by-zero";
  }
  if (primitive === "reciprocal" && first === 0) return "division-by-zero";
  if (ROOTS_AND_LOGARITHMS.test(primitive)) {
    if (first === 0) return backward && !atPole ? "division-by-zero" : "at-zero";
    if (first < 0 && !Number.isInteger(second)) return "negative";
  }
  return BOUNDED_DOMAINS.test(primitive) && operands.length > 0 ? "outside-domain" : undefined;
}

function ofOperator(origin: Origin): NonFiniteReason | undefined {
  const { primitive, inputs, tensor, value, inFloat64 } = origin;
  const wide = numberOf(inFloat64);
  if (Math.abs(wide) > (LARGEST[tensor.dtype] ?? Number.NaN) && Number.isFinite(wide)) return "overflow";
  if (Number.isFinite(wide)) return "lost-precision";
  const reason = atOperands(origin);
  if (reason) return reason;
  if (CAN_ONLY_OVERFLOW.test(primitive) && value !== "nan") return "overflow";
  if (/^(?:std|var)(?:_mean)?$/.test(primitive) && inFloat64 === "nan" && tensor.dtype !== "float64")
    return "one-element";
  // With finite inputs, only a total weight of 0 makes this loss NaN: every target is ignored.
  const averagesNothing = /^nll_loss.*forward$/.test(primitive) || inputs[0]?.shape.includes(0);
  return averagesNothing && value === "nan" ? "no-elements" : undefined;
}

export function claimOf({ origin, update }: NanRecord): NonFiniteClaim | undefined {
  if (!origin) return undefined;
  const { source, operator, backward, name, operands = [] } = origin;
  const { dtype } = origin.tensor;
  const claim = { kind: "non-finite", operator, dtype, ...(backward && { inBackward: true }) } as const;
  const held = { ...claim, constant: kindOf(origin), ...(name && { buffer: { name } }) };
  if (source === "weight" && update?.zeroDivisor) {
    return { ...held, reason: "lost-epsilon", operator: `${update.optimizer}.step`, constant: update.eps };
  }
  if (source === "weight" || source === "input") return { ...held, reason: `bad-${source}` };
  if (source === "constant") return { ...held, reason: source };
  if (source === "masked") return { ...claim, reason: source };
  const reason = source === "operator" && ofOperator(origin);
  if (!reason) return undefined;
  const [wide, largest] = [numberOf(origin.inFloat64), LARGEST[dtype]];
  // The further arguments of `add` and `_to_copy` are options.
  const shown = operands.slice(0, /^(?:mul|div|add|sub|pow)$/.test(origin.primitive) ? 2 : 1);
  const isOwn = !backward && origin.primitive === operator.replace(/_$/, "");
  return {
    ...claim,
    // The cast is autocast's, and the operator has not yet run.
    ...(origin.primitive === "to_copy" && !backward && { operator: "to" }),
    reason,
    ...(shown.length > 0 &&
      (isOwn || reason !== "overflow") && { scalars: shown.map((one) => ({ value: short(numberOf(one)) })) }),
    ...(Number.isFinite(wide) && { value: short(wide) }),
    ...(reason === "overflow" && largest && { constant: short(largest) }),
  };
}
