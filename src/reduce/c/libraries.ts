/** Cuts the user's code loose from its headers. Each use that goes may free thousands of tokens. */
import { type Edit, isOwn, largestFirst, type Pass, replaceWith } from "../tokens.js";
import { declaredBy } from "./coarse.js";
import { expressionsOf, plainer } from "./expressions.js";
import { type Outline, outlineOf } from "./outline.js";
import { rewriteEdits } from "./rewrites.js";

/** A test for whether a token of the user's names something that only a header declares. */
function libraryUseIn({ code, all }: Outline, unseen?: ReadonlySet<string>): (at: number) => boolean {
  const declared = (own: boolean) =>
    new Set(
      all.flatMap((item) =>
        isOwn(code.tokens[item.from]) === own && (own || item.scope === "namespace") ? declaredBy(code, item) : [],
      ),
    );
  const [ours, theirs] = [declared(true), declared(false)];
  const isUnseen = (at: number) =>
    unseen?.has(code.text(at)) && !/^(?:\.|->)$/.test(code.text(at - 1)) && code.text(at + 1) !== "::";
  return (at) => isOwn(code.tokens[at]) && (isUnseen(at) || theirs.has(code.text(at))) && !ours.has(code.text(at));
}

/** `unseen` holds the names in headers that are not among the tokens. */
export const libraryUses = (unseen?: ReadonlySet<string>): Pass => ({
  name: "uses of headers",
  edits(tokens) {
    const outline = outlineOf(tokens);
    const { code } = outline;
    const isUse = libraryUseIn(outline, unseen);
    const uses = [...tokens.keys()].filter(isUse);
    if (uses.length === 0) return [];
    const own = { ...outline, all: outline.all.filter((item) => isOwn(tokens[item.from])) };
    const dropsUse = (edit: Edit) => edit.some(({ from, to }) => uses.some((at) => from <= at && at < to));
    const calls = expressionsOf(own).filter(
      (span) => code.elements(span).some(isUse) && code.text(span.to - 1) === ")" && code.text(span.to) !== "{",
    );
    return [
      ...calls.map((span) => [replaceWith(tokens, span, "1", "number")]),
      ...uses.flatMap((at) => plainer(code, at)),
      ...largestFirst(rewriteEdits(own).filter(dropsUse)),
    ];
  },
});
