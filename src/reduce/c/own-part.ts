/**
 * The user's code is a hundredth of a preprocessed source, and decides how much of the rest is needed. So it is shrunk
 * first, behind headers that the compiler has read once and that we do not look at.
 */
import { isOwn, type OwnPart, type Pass, type Token } from "../tokens.js";
import { bodies, items } from "./coarse.js";
import { libraryUses } from "./libraries.js";
import { print } from "./printer.js";
import { prune } from "./prune.js";

/** Fewer are cut down and compiled again at little cost. */
const MIN_HEADER_TOKENS = 20_000;

/** Each try costs a fork of a large compiler, so many wait until the headers have shrunk. */
const MAX_TOKENS_TO_REFINE = 400;

const whenSmall = (pass: Pass): Pass => ({
  ...pass,
  edits: (tokens, hints) => (tokens.length > MAX_TOKENS_TO_REFINE ? [] : pass.edits(tokens, hints)),
});

const parts = new WeakMap<Token[], OwnPart | undefined>();

/** `fine` are the passes that follow the coarse ones. */
export function ownPart(tokens: Token[], fine: Pass[]): OwnPart | undefined {
  if (!parts.has(tokens)) parts.set(tokens, split(tokens, fine));
  return parts.get(tokens);
}

function split(tokens: Token[], fine: Pass[]): OwnPart | undefined {
  const from = tokens.findLastIndex((token) => !isOwn(token)) + 1;
  if (from < MIN_HEADER_TOKENS || from === tokens.length) return undefined;
  const [headers, names] = [tokens.slice(0, from), new Set<string>()];
  let braces = 0;
  for (const { text, kind } of headers) {
    if (kind === "name") names.add(text);
    else if (kind === "mark") braces += Number(text === "{") - Number(text === "}");
  }
  // The last header may be included in the middle of a declaration.
  if (braces !== 0 || !/^[;}\n]$/.test(headers.at(-1)?.text ?? "")) return undefined;
  const start = print(headers);
  const stages = [[prune], [bodies(true), prune, items(true)], [libraryUses(names)], fine.map(whenSmall)];
  return { from, start, print: (own) => start + print(own), stages };
}
