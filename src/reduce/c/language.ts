import { listEdits, windowEdits } from "../brackets.js";
import { type Language, largestFirst, type Pass } from "../tokens.js";
import { bodies, items, libraryUses } from "./coarse.js";
import { expressionEdits } from "./expressions.js";
import { print, tokenize } from "./lexer.js";
import { outlineOf } from "./outline.js";
import { prune } from "./prune.js";
import { mergeEdits, rewriteEdits } from "./rewrites.js";

/** Merging names takes a number of edits that grows with the square of the size. */
const MAX_TOKENS_TO_MERGE = 300;
const WINDOW_ELEMENTS = 4;

const structure: Pass = {
  name: "expressions, types and parameters",
  edits(tokens) {
    const outline = outlineOf(tokens);
    return largestFirst([...rewriteEdits(outline), ...expressionEdits(outline), ...listEdits(outline.code)]);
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
  // The user's code comes first, since each use that it loses may free a whole library.
  stages: [
    [prune],
    [bodies(true), prune, items(true), prune, libraryUses, prune, bodies(false), prune, items(false)],
    [structure],
    [polish],
  ],
};
