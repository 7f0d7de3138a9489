/** Shrinks the command line, and takes the user's folders out of it. */
import { realpathSync } from "node:fs";
import { basename, isAbsolute } from "node:path";
import { optionsOf } from "../compilers/reproducer/command.js";
import { TRITON_REPLAY } from "../compilers/reproducer/reproducer.js";
import { findProgram, listFolder, searchPath } from "../host/files.js";
import type { KeptText } from "../model/compiler.js";
import type { FailureTest } from "./failure.js";
import { Oracle } from "./search/oracle.js";
import { Search } from "./search/search.js";
import { type Language, ourToken, type Pass, single, type Token } from "./tokens.js";

/** Never dropped: they choose the action, or keep the command from linking and from writing crash files. */
const FIXED = /^(?:-cc1|-[cS]|-o|-emit-obj|-fno-crash-diagnostics|--(?:stage|target))$/;
/** A maintainer needs these to know the language and the chip, even if this build crashes without them. */
const TELLING = /^(?:-x$|-std=|-triple$|--(?:offload|cuda-gpu)-arch|-target-cpu$|--gpu-name|-arch\b|--driver-mode)/;

/** Each option, with its value, is a token. */
const commandLine: Language = {
  tokenize: (text) =>
    optionsOf(JSON.parse(text)).map((option) => ourToken(JSON.stringify(option), "keyword", undefined)),
  print: (tokens) => JSON.stringify(wordsOf(tokens)),
  stages: [],
};

function wordsOf(tokens: Token[]): string[] {
  return tokens.flatMap(({ text }) => JSON.parse(text) as string[]);
}

/** The command with the options that the failure needs. When `signal` aborts, those not yet tried stay. */
export async function fewerOptions(
  [program = "", ...args]: string[],
  { file, text }: { file: string; text: string },
  failure: FailureTest,
  { jobs, signal }: { jobs: number; signal: AbortSignal },
): Promise<string[]> {
  const holds = (line: string, until: AbortSignal) => failure.isShownBy([program, ...JSON.parse(line)], text, until);
  const search = new Search(
    commandLine,
    new Oracle({ holds }, jobs, signal),
    commandLine.tokenize(JSON.stringify(args)),
    () => {},
  );
  const deletions: Pass = {
    name: "options",
    grouping: "together",
    edits: (tokens) =>
      tokens
        .flatMap((token, at) => {
          const [flag = ""] = wordsOf([token]);
          const stays = [file, TRITON_REPLAY].includes(flag) || FIXED.test(flag) || TELLING.test(flag);
          return stays ? [] : [[single(at)]];
        })
        .reverse(),
  };
  await search.sweep(deletions).catch((error) => {
    if (!signal.aborted) throw error;
  });
  return [program, ...wordsOf(search.tokens)];
}

const PUBLIC_FOLDER = /^\/(?:usr\/(?:bin|lib|libexec|local\/(?:bin|cuda))|opt\/(?:rocm|cuda|nvidia|scale))[\w.-]*\//;

/** A name for the compiler that works here and tells nothing of the user, or else its bare name. */
export function publicName(program: string): { name: string; works: boolean } {
  if (!isAbsolute(program)) return { name: program, works: true };
  const name = basename(program);
  const isSame = (path: string | undefined) => path !== undefined && realpathSync(path) === realpathSync(program);
  // Only the file is compared, so a link named clang++ must not stand for clang.
  const aliases = searchPath(process.env.PATH)
    .flatMap((folder) => listFolder(folder))
    .filter((other) => other.replace(/-\d+$/, "") === name);
  const alias = [name, ...aliases].find((other) => isSame(findProgram(other, process.env)));
  if (alias) return { name: alias, works: true };
  return PUBLIC_FOLDER.test(program) ? { name: program, works: true } : { name, works: false };
}

/** The options that hold a path or a definition. */
export function keptOptions([, ...args]: string[]): KeptText[] {
  return optionsOf(args)
    .map((option) => option.join(" "))
    .filter((text) => /^-[DI]|[/\\]/.test(text))
    .map((text) => ({ kind: "option", text }));
}
