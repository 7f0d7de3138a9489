/** Why an operator gave NaN or Inf. Each completes "because …". */
import type { NonFiniteReason } from "../model/non-finite.js";
import { describeName } from "../model/operands.js";
import type { CauseOf } from "./suspects.js";

type NonFiniteCause = CauseOf<"non-finite">;

function subject({ operator, inBackward }: NonFiniteCause): string {
  return inBackward ? `the derivative of \`${operator}\`` : `\`${operator}\``;
}

const operand = ({ scalars }: NonFiniteCause): string => scalars?.[0]?.value ?? "a number";

function overflow(cause: NonFiniteCause): string {
  const { scalars = [], value, dtype, constant } = cause;
  const given = scalars.length > 0 ? ` of ${scalars.map((one) => one.value).join(" and ")}` : "";
  const result = value ? `gives ${value}, which overflows` : "overflows";
  return `${subject(cause)}${cause.inBackward ? "" : given} ${result} ${dtype}${constant ? `, whose largest value is ${constant}` : ""}`;
}

const REASONS: Record<NonFiniteReason, (cause: NonFiniteCause) => string> = {
  overflow,
  "lost-precision": (cause) =>
    `a step inside ${subject(cause)} overflows or underflows ${cause.dtype}: in float64 the same inputs give ${cause.value}`,
  "zero-by-zero": (cause) => `${subject(cause)} computes 0/0`,
  "division-by-zero": (cause) => `${subject(cause)} divides by zero`,
  "at-zero": (cause) => `${subject(cause)} is infinite at 0, and its input holds a 0`,
  negative: (cause) => `${subject(cause)} has no value for a negative number, and is given ${operand(cause)}`,
  "outside-domain": (cause) => `${subject(cause)} has no finite value at ${operand(cause)}`,
  "no-elements": (cause) => `${subject(cause)} averages over no elements, which is 0/0`,
  "one-element": (cause) => `${subject(cause)} is taken over too few elements: with one, it divides 0 by n − 1 = 0`,
  masked: (cause) =>
    `${subject(cause)} meets a mask's infinity, as in 0 × Inf, Inf − Inf or a row that is masked throughout`,
  constant: (cause) => `the program itself gives \`${cause.operator}\` the constant ${cause.constant}`,
  "bad-input": ({ buffer, operator, constant }) =>
    `bad input: ${buffer ? describeName(buffer) : "a tensor"} already held ${constant} when \`${operator}\` read it`,
  "bad-weight": ({ buffer, operator, constant }) =>
    `${buffer ? `the weight ${describeName(buffer)}` : "a weight"} already held ${constant} when \`${operator}\` read it`,
  "lost-epsilon": ({ operator, constant, dtype }) =>
    `\`${operator}\` divides by zero: its second moment and its eps of ${constant} are both 0 in ${dtype}`,
};

export const describeNonFinite = (cause: NonFiniteCause): string => REASONS[cause.reason](cause);
