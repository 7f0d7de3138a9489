/** What the text of a failed assert says. Each vendor's runtime prints these parts in a layout of its own. */
import { parseDeclaration } from "../../formats/demangle.js";
import type { Description, LogMatch } from "../../logs/rule.js";
import { type Claim, decided } from "../../model/cause.js";

/** What a function is called when it has no name of its own, or when Triton did not know it. */
const NAMELESS = /^(?:unknown|<module>|_call_with_frames_removed)$|operator ?\(\)|lambda/;

/** What PyTorch's best-known assertions mean. */
const MEANINGS: [RegExp, Claim][] = [
  [/(?:t|target) (?:>= 0 && \w+ )?< n_classes/, { kind: "bad-index", input: "label" }],
  [/srcIndex < srcSelectDimSize|ind < ind_dim_size/, { kind: "bad-index", input: "row" }],
  [/index out of (?:bounds|range)|dstIndex < dstAddDimSize|indexValue >= 0/, { kind: "bad-index", input: "index" }],
  [/input_val >= zero|\*?input >= 0\.? && \*?input <= 1/, { kind: "bad-value", input: "bce-input" }],
  [/target_val >= zero/, { kind: "bad-value", input: "bce-target" }],
  [/probability tensor contains|!isnan\(val\)|val >= zero|sum > accZero/, { kind: "bad-value", input: "probability" }],
];

/** From a match's groups `file`, `line`, `function` and `condition`. */
export function describePrintedAssert({ groups }: LogMatch): Pick<Description, "kernel" | "stack" | "causes"> {
  const { file = "", line, function: printed = "", condition = "" } = groups;
  const declared = parseDeclaration(printed.replace(/ \[with .*/, "")).name;
  const name = NAMELESS.test(printed.replace(/[(<].*lambda.*/, "")) ? undefined : declared;
  const hasPlace = file !== "unknown" && !file.startsWith("<");
  const [, meaning] = MEANINGS.find(([pattern]) => pattern.test(condition)) ?? [];
  return {
    kernel: name ? { name } : undefined,
    stack: hasPlace ? [{ ...(name && { function: name }), file, line: Number(line) }] : undefined,
    causes: meaning && [decided(meaning)],
  };
}
