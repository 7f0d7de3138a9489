/** Finds the CUDA functions that a source tree uses. It reads text, so a port that does not build can be scanned. */
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { tryReadText } from "../host/files.js";
import type { ApiEntry } from "../model/api.js";
import { orElse } from "../util/errors.js";
import { type CudaName, isSurelyCuda, lookUp } from "../vendors/amd/api/catalog.js";

export const SOURCE_FILE = /\.(?:c|cc|cp|cpp|cxx|c\+\+|cu|cuh|hip|h|hh|hpp|hxx|inl|inc|ipp|tpp)(?:\.in)?$/i;

/** What is skipped: comments, strings, `#include`s and the names of macros. Then a name, with what stands before it. */
const LEXEME = new RegExp(
  [
    /\/\*[\s\S]*?(?:\*\/|$)|\/\/.*|R"(?<fence>\w{0,16})\([\s\S]*?(?:\)\k<fence>"|$)|"(?:[^"\\\n]|\\[\s\S])*"?|'\\?.'/,
    /#[ \t]*(?:include.*|(?:define|undef|ifn?def)[ \t]+(?<macro>\w+))/,
    /(?<word>\w+)|->|\\\r?\n|\S|\n/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);
const MAY_BE_CUDA = /\b(?:cu[a-z]*|nccl|npp[is]?|nv[a-z]*)[A-Z]/;
const BEFORE_A_USE = /^(?:return|else|do|case|co_return|throw)$/;

export interface SourceUses {
  used: { found: CudaName; uses: NonNullable<ApiEntry["uses"]> }[];
  files: number;
  unread: string[];
}

/** Links to folders are not followed, and hidden folders such as .git and .venv are not entered. */
function sourceFilesUnder(folder: string, unread: string[]): string[] {
  const entries = orElse(undefined, () => readdirSync(folder, { withFileTypes: true }));
  if (!entries) unread.push(folder);
  return (entries ?? [])
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (!entry.isDirectory()) return SOURCE_FILE.test(entry.name) ? path : [];
      return /^\.|^(?:node_modules|site-packages)$/.test(entry.name) ? [] : sourceFilesUnder(path, unread);
    });
}

/** Each name that may be CUDA's. One that follows a type is being declared, and one that follows a dot is a member. */
function* namesIn(text: string): Generator<{ name: string; at: number; role: "declared" | "called" | "mentioned" }> {
  let [before, inDirective] = ["", false];
  for (const { 0: lexeme, groups: { word, macro } = {}, index } of text.matchAll(LEXEME)) {
    if (macro) yield { name: macro, at: index, role: "declared" };
    if (word && MAY_BE_CUDA.test(word) && before !== "." && before !== "->") {
      const followsType = before === "*" || (/^\w+$/.test(before) && !BEFORE_A_USE.test(before));
      const isCalled = /^\s*\(/.test(text.slice(index + word.length, index + word.length + 80));
      yield { name: word, at: index, role: followsType ? "declared" : isCalled ? "called" : "mentioned" };
    }
    if (lexeme.startsWith("#")) inDirective = true;
    if (lexeme !== "\n" && !/^[/\\]./s.test(lexeme)) before = lexeme;
    // What ends a directive, as in `#if CUDA_VERSION`, is no type of what starts the next line.
    if (lexeme === "\n" && inDirective) [before, inDirective] = ["", false];
  }
}

export function usesIn(path: string): SourceUses {
  const unread: string[] = [];
  const files = statSync(path).isDirectory() ? sourceFilesUnder(path, unread) : [path];
  const [used, declared] = [new Map<string, SourceUses["used"][number]>(), new Set<string>()];
  let read = 0;
  for (const file of files) {
    const text = tryReadText(file);
    if (text === undefined) unread.push(file);
    else read++;
    for (const { name, at, role } of text && MAY_BE_CUDA.test(text) ? namesIn(text) : []) {
      const found = role === "declared" ? undefined : lookUp(name);
      if (role === "declared") declared.add(name);
      const isFunction = found?.row ? !found.row.type : role === "called" && !name.endsWith("_t");
      if (!found || !isFunction || found.library.kind === "device" || !isSurelyCuda(found)) continue;
      const known = used.get(name);
      if (known) known.uses.count++;
      else used.set(name, { found, uses: { count: 1, file, line: text?.slice(0, at).split("\n").length ?? 0 } });
    }
  }
  // A name that the tables lack and the tree declares is the project's own.
  const cudas = [...used.values()].filter(({ found }) => found.row || !declared.has(found.name));
  return { used: cudas.sort((a, b) => (a.found.name < b.found.name ? -1 : 1)), files: read, unread };
}
