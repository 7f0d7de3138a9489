import type { NonFiniteReason } from "../../../model/non-finite.js";
import type { NonFiniteClaim } from "./reason.js";
import type { NanRecord } from "./record.js";

const WHERE = "A `torch.where` after it would not protect the gradient.";
const GUARD_DIVISOR = "Keep the divisor away from 0, with `clamp_min` or an epsilon, or leave out the empty case.";

const ADVICE: Record<Exclude<NonFiniteReason, "overflow" | "bad-weight">, string> = {
  "lost-precision": "Compute this line in a wider dtype, or scale its inputs nearer to 1.",
  "zero-by-zero": GUARD_DIVISOR,
  "division-by-zero": GUARD_DIVISOR,
  "at-zero": "Keep its input above 0, with `clamp_min` or an epsilon.",
  negative: "Find why the input is negative. If that is only rounding, clamp it first.",
  "outside-domain": "Clamp its input to just inside the function's domain.",
  "no-elements": "Skip a batch that has nothing to average: no elements, or only ignored targets.",
  "one-element": "Handle the case of a single element, or pass `correction=0`.",
  masked: "Leave one place unmasked in each row, or mask with `torch.finfo(dtype).min` in place of an infinity.",
  constant: "Check that the places that get this constant are left out of the loss.",
  "bad-input": "Check the data where it is loaded or prepared, and clean it there.",
  "lost-epsilon": "Keep the weights in float32 and use `torch.autocast`, or raise the optimizer's eps.",
};

function forOverflow({ operator, dtype, inBackward }: NonFiniteClaim): string {
  if (/^exp/.test(operator) && !inBackward) {
    return "Keep its input small. In a softmax, subtract the largest value first, as `softmax` and `logsumexp` do.";
  }
  if (dtype !== "float16") return "Find why the values are this large: check the learning rate, and the inputs' scale.";
  return inBackward
    ? "Use bfloat16, or a loss scaler that lowers its scale and skips such a step."
    : "Use bfloat16, which has the range of float32, or compute this part in float32.";
}

function forWeight({ update }: NanRecord): string {
  return update
    ? "Check the optimizer's settings, and whatever else writes to this weight or its gradient."
    : "Check how this weight is initialised, loaded, converted or updated.";
}

export function adviceFor(claim: NonFiniteClaim | undefined, record: NanRecord): string[] {
  if (!claim) return record.compiled ? ["Run again with TORCHDYNAMO_DISABLE=1 to find the operator."] : [];
  const { reason, dtype, inBackward } = claim;
  if (reason === "overflow") return [forOverflow(claim)];
  if (reason === "bad-weight") return [forWeight(record)];
  const needsEpsilon = ["zero-by-zero", "division-by-zero", "at-zero"].includes(reason);
  const isHidden = record.seen.in === "gradient" && (inBackward ? needsEpsilon : reason === "negative");
  const more = [needsEpsilon && dtype === "float16" && "An epsilon below 6e-8 is 0 in float16.", isHidden && WHERE];
  return [[ADVICE[reason], ...more].filter(Boolean).join(" ")];
}
