/** Where the error of a sequence of tensors jumps, in words. */
import type { Comparison, Jump, TensorComparison } from "../../model/comparison.js";
import type { Row } from "./style.js";

const BEFORE = 4;
const AFTER = 3;

function percent(share: number): string {
  const rounded = Number((100 * share).toPrecision(2));
  return rounded === 0 || (rounded >= 0.001 && rounded < 1e5) ? `${rounded}%` : share.toExponential(1);
}

export function describeError({ figures, verdict }: TensorComparison): string {
  const { nan, inf, normError } = figures ?? {};
  if (nan?.onlyA || nan?.onlyB || inf?.onlyA || inf?.onlyB || inf?.opposite) return "NaN or Inf on one side";
  return verdict === "identical" || normError === undefined ? verdict : `off by ${percent(normError)}`;
}

export function jumpingTensors({ tensors, divergence }: Comparison): TensorComparison[] {
  return (divergence?.jumps ?? []).flatMap((jump) => tensors.find(({ name }) => name === jump.name) ?? []);
}

export function around(tensors: TensorComparison[], tensor: TensorComparison): TensorComparison[] {
  const at = tensors.indexOf(tensor);
  return tensors.slice(Math.max(0, at - BEFORE), at + AFTER + 1);
}

function describeJump({ name, measure, error, before, previous }: Jump): string {
  if (measure === "non-finite") return `\`${name}\` is the first to hold NaN or Inf on one side only`;
  const subject = { norm: "", gain: "the scale of ", peak: "the worst element of " }[measure];
  const earlier = before > 0 ? `at most ${percent(before)} in any tensor before it` : "no error before it";
  return `${subject}\`${name}\` is off by ${percent(error)}${previous ? `, against ${earlier}` : ", and is the first tensor"}`;
}

function whereToLook({ name, previous, isInput }: Jump, isRecorded: boolean): string | undefined {
  if (!previous) return "what made it. If it is random, give both runs one seed, and make it on the CPU";
  if (!isRecorded) return undefined;
  const call = name.replace(/\/\d+\/[^/]*$/, "");
  if (isInput) return `the code that runs after \`${previous}\` and makes this input of \`${call}\``;
  const between = previous.startsWith(name.replace(/[^/]*$/, "")) ? "" : `, from \`${previous}\` on`;
  return `the code of \`${call}\`${between}, and the weights that it reads`;
}

export function divergenceRows({ divergence }: Comparison): Row[] {
  if (!divergence) return [];
  const { order, jumps, first, largest } = divergence;
  const [jump, ...later] = jumps;
  const peak = largest.name === first.name ? "" : `, and is largest at \`${largest.name}\` (${percent(largest.error)})`;
  const rows = {
    jump: jump && describeJump(jump),
    error: !jump && `it passes the tolerance at \`${first.name}\` (${percent(first.error)})${peak}`,
    "look at": jump && whereToLook(jump, order === "recorded"),
    but:
      jump?.afterIntegers &&
      `the integers of \`${jump.afterIntegers}\` differ before it; rounding may have tipped a choice`,
    "later jumps": later.map(({ name }) => `\`${name}\``).join(", "),
    order:
      jump && order === "names" && "by name, since the files keep none; the tensors may have been computed in another",
  };
  return Object.entries(rows).flatMap(([label, text]) =>
    text ? { label, text, prose: true, ...(label === "jump" && { tone: "bold" as const }) } : [],
  );
}
