import { listEdits, windowEdits } from "../brackets.js";
import { type Edit, isOwn, type Language, largestFirst, type Pass } from "../tokens.js";
import { bodies, items } from "./coarse.js";
import { expressionEdits } from "./expressions.js";
import { tokenize } from "./lexer.js";
import { libraryUses } from "./libraries.js";
import { outlineOf } from "./outline.js";
import { ownPart } from "./own-part.js";
import { print } from "./printer.js";
import { glue, noHeaders, prune } from "./prune.js";
import { mergeEdits, newValueEdits, rewriteEdits } from "./rewrites.js";

/** Merging names takes a number of edits that grows with the square of the size. */
const MAX_TOKENS_TO_MERGE = 300;
const WINDOW_ELEMENTS = 4;

function structure(own: boolean): Pass {
  return {
    name: own ? "expressions, types and parameters" : "expressions and types in headers",
    edits(tokens) {
      const whole = outlineOf(tokens);
      const isInScope = (at: number) => isOwn(tokens[at]) === own;
      const outline = { ...whole, all: whole.all.filter((item) => isInScope(item.from)) };
      const edits = [...rewriteEdits(outline), ...expressionEdits(outline), ...listEdits(outline.code, isInScope)];
      return largestFirst(edits.filter(([first]: Edit) => first && isInScope(first.from)));
    },
  };
}

const newValues: Pass = {
  name: "values",
  edits(tokens) {
    const whole = outlineOf(tokens);
    const own = { ...whole, all: whole.all.filter((item) => isOwn(tokens[item.from])) };
    const edits = tokens.filter(isOwn).length <= MAX_TOKENS_TO_MERGE ? newValueEdits(own) : [];
    return largestFirst(edits.filter(([first]) => first && isOwn(tokens[first.from])));
  },
};

const polish: Pass = {
  name: "tokens",
  edits(tokens) {
    const outline = outlineOf(tokens);
    const merges = tokens.length <= MAX_TOKENS_TO_MERGE ? mergeEdits(outline) : [];
    return largestFirst([...merges, ...windowEdits(outline.code, WINDOW_ELEMENTS)]);
  },
};

/** C, C++, CUDA and HIP. */
export const cFamily: Language = {
  tokenize,
  print,
  ownPart: (tokens) => ownPart(tokens, [structure(true)]),
  // The user's code comes first, since each use that it loses may free a whole library.
  stages: [
    [noHeaders, prune, glue],
    [bodies(true), prune, items(true)],
    [libraryUses()],
    [bodies(false)],
    [structure(true)],
    [newValues],
    [items(false)],
    [structure(false)],
    [polish],
  ],
};
