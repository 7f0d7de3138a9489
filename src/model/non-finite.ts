/** Where a program's first NaN or Inf was made, and where it was noticed. */
import * as v from "valibot";
import { Count, MaybeCount, MaybeText } from "./common.js";

/** docs/nan.md defines each. */
export const NonFiniteReason = v.picklist([
  ...(["overflow", "lost-precision", "zero-by-zero", "division-by-zero", "at-zero", "negative"] as const),
  ...([
    "outside-domain",
    "no-elements",
    "one-element",
    "masked",
    "constant",
    "bad-input",
    "bad-weight",
    "lost-epsilon",
  ] as const),
]);
export type NonFiniteReason = v.InferOutput<typeof NonFiniteReason>;

/** How many came before this one: steps of the optimizer, or else backward passes, or else calls of the model. */
export const Step = v.object({ number: Count, of: v.picklist(["optimizer", "backward", "model"]) });

export const SeenIn = v.picklist(["loss", "gradient", "output", "read", "exit"]);

export const NonFinite = v.object({
  seenIn: SeenIn,
  /** The tensor that has the gradient, or the model that gave the output. */
  name: MaybeText,
  step: v.optional(Step),
  origin: v.optional(
    v.object({
      pass: v.picklist(["forward", "backward", "optimizer"]),
      module: MaybeText,
      /** As the program called it. */
      operator: v.string(),
      /** The operator inside that one, or inside its derivative. */
      primitive: MaybeText,
      dtype: v.string(),
      shape: v.array(Count),
      /** Of the first element that is not finite. */
      index: v.array(Count),
      nan: MaybeCount,
      inf: MaybeCount,
    }),
  ),
});
export type NonFinite = v.InferOutput<typeof NonFinite>;
