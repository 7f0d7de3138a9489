/** Compiler command lines: reading them from scripts and logs, and taking them apart. No shell ever sees one. */
import { extname, resolve } from "node:path";
import { tryReadText } from "../../host/files.js";
import { baseName } from "../../util/paths.js";

/** Splits a line as a shell would, but expands nothing. shell-quote would expand, and shlex keeps clang's `\$`. */
export function shellWords(line: string): string[] {
  const words = line.match(/(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s"'\\])+/g) ?? [];
  return words.map((word) =>
    word.replace(
      /"((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)/g,
      (_, double?: string, single?: string, escaped?: string) =>
        double?.replace(/\\(["\\$`])/g, "$1") ?? single ?? escaped ?? "",
    ),
  );
}

/** Puts the contents of each `@FILE` in its place. */
export function withResponseFiles(command: string[], cwd: string): string[] {
  return command.flatMap((word) => {
    const text = word.startsWith("@") ? tryReadText(resolve(cwd, word.slice(1))) : undefined;
    return text === undefined ? word : shellWords(text);
  });
}

export const C_FAMILY = /^\.(?:c|C|cc|cp|cpp|cxx|c\+\+|cppm|cu|cui|cuh|hip|hipi|i|ii|h|hh|hpp|cl)$/;
const OTHER_SOURCES = /^\.(?:ll|llir|ptx|mlir|ttir|ttgir|ttadapter|bcmlir|amdgcn|source|s|S|f90|F90|m|mm)$/;
const COMPILER =
  /(?:^|-)(?:clang(?:\+\+)?|amdclang(?:\+\+)?|hipcc|nvcc|gcc|g\+\+|cc|c\+\+|ptxas|llc|opt|(?:ld\.)?lld)(?:-[\d.]+)?$/;

export function isCompiler(program: string): boolean {
  return COMPILER.test(baseName(program));
}

const TAKES_VALUE =
  /^(?:-[oxDUI]|-M[FTQJ]|-X\w+|-mllvm|--?(?:include|output-file|param|sysroot|dependency-output)|-i(?:system|quote|dirafter|macros|sysroot|nclude-pch)|-internal-\S+|-main-file-name|-dependency-file|-resource-dir|-dump(?:base|dir|base-ext)|--\w+_name)$/;

/** The arguments as options, each with its value where that is a separate word. */
export function optionsOf(args: string[]): string[][] {
  const options: string[][] = [];
  for (const word of args) {
    const last = options.at(-1) ?? [];
    const [flag = ""] = last;
    const isValue = TAKES_VALUE.test(flag) || (/^-[^=]*$/.test(flag) && !/^-|=/.test(word) && !isSource(word));
    if (last.length === 1 && isValue) last.push(word);
    else options.push([word]);
  }
  return options;
}

function isSource(word: string): boolean {
  return !word.startsWith("-") && (C_FAMILY.test(extname(word)) || OTHER_SOURCES.test(extname(word)));
}

/** The source files that a command compiles. */
export function sourcesOf([, ...args]: string[]): string[] {
  return optionsOf(args).flatMap(([word = ""]) => (isSource(word) ? [word] : []));
}

/** The command less the options that match, and less all source files. */
export function without([program = "", ...args]: string[], ...patterns: RegExp[]): string[] {
  const isDropped = ([flag = ""]: string[]) => isSource(flag) || patterns.some((pattern) => pattern.test(flag));
  return [
    program,
    ...optionsOf(args)
      .filter((option) => !isDropped(option))
      .flat(),
  ];
}

/** Options that write files. */
export const OUTPUTS =
  /^(?:-o(?:$|\S*[./])|--output-file|-M(?:M?D|[FTQJP].*)$|--?(?:dependency-|generate-dependencies|save-temps|keep)|-sys-header-deps|-fcrash-diagnostics|-freport-bug)/;
/** Options that a preprocessed source no longer needs. */
export const PREPROCESSOR = /^(?:-[DUI]|-Wp,|--?include|-i(?:system|quote|dirafter|macros)|-internal-)/;
/** Options that only name the user's files and folders, or colour the output. */
export const INCIDENTAL =
  /^(?:-main-file-name|-f[\w-]+-(?:dir|prefix-map)=|-cuid=|--orig_src_|-f(?:color-diagnostics|diagnostics-color)|-[Ll](?!ine))/;
