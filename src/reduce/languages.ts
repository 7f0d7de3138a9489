import { extname } from "node:path";
import { C_FAMILY } from "../compilers/reproducer/command.js";
import { cFamily } from "./c/language.js";
import { llvmIr } from "./ir/llvm.js";
import { mlir } from "./ir/mlir.js";
import { ptx } from "./ir/ptx.js";
import { plainText } from "./plain-text.js";
import type { Language, Token } from "./tokens.js";

const BY_EXTENSION: [RegExp, Language][] = [
  [C_FAMILY, cFamily],
  [/^\.(?:ll|llir)$/, llvmIr],
  [/^\.ptx$/, ptx],
  [/^\.(?:mlir|ttir|ttgir|ttadapter|source)$/, mlir],
];

/** The source in its own language, and then as plain text, for a failure that needs a comment or its exact layout. */
export function* readings(
  file: string,
  source: string,
): Generator<{ language: Language; tokens: Token[]; text: string }> {
  const own = BY_EXTENSION.filter(([pattern]) => pattern.test(extname(file))).map(([, language]) => language);
  for (const language of [...own, plainText]) {
    const tokens = language.tokenize(source);
    yield { language, tokens, text: language.print(tokens) };
  }
}
