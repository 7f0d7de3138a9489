/** C++ symbols as people write them. The demangler is WebAssembly, and is compiled at the first mangled name. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
// @ts-expect-error Only the package's entry has types, and it imports .wasm, which Node.js 20 cannot.
import * as untypedGlue from "gecko-profiler-demangle/index_bg.js";

declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: { __wbindgen_start(): void } };
};

const glue: { __wbg_set_wasm(exports: object): void; demangle_any(symbol: string): string } = untypedGlue;
const MAX_SYMBOL_LENGTH = 1 << 16;
let loaded = false;

function load(): void {
  const bytes = readFileSync(createRequire(import.meta.url).resolve("gecko-profiler-demangle/index_bg.wasm"));
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes), { "./index_bg.js": glue });
  glue.__wbg_set_wasm(exports);
  exports.__wbindgen_start();
  loaded = true;
}

/** The whole declaration, or the symbol itself when it is not a mangled name. */
export function demangle(symbol: string): string {
  if (!symbol.startsWith("_Z") || symbol.length > MAX_SYMBOL_LENGTH) return symbol;
  if (!loaded) load();
  try {
    const text = glue.demangle_any(symbol);
    // It takes the underscore off a name that it cannot read.
    return text === symbol.slice(1) ? symbol : text;
  } catch {
    // A trap leaves the instance's stack and heap in no known state.
    loaded = false;
    return symbol;
  }
}

export interface Declaration {
  /** Without return type or parameters: "kv::append<12>". */
  name: string;
  /** Absent when the text has no parameter list, as with a C or Triton function. */
  parameterTypes?: string[];
}

const OPERATOR = /\boperator ?(?:\(\)|\[\]|<=>|->\*?|[-+*/%^&|~!=<>,]{1,3}| [a-z]+)/g;

/** The text with everything inside brackets, and operators' names, blanked out. Positions are kept. */
function outline(text: string): string {
  const open: string[] = [];
  return text
    .replace(OPERATOR, (operator) => "_".repeat(operator.length))
    .replace(/./gs, (char) => {
      // Inside parentheses, < and > may be comparisons.
      const inExpression = open.at(-1) === "(";
      if (")]}".includes(char) || (char === ">" && !inExpression)) open.pop();
      const shown = open.length === 0 ? char : "_";
      if ("([{".includes(char) || (char === "<" && !inExpression)) open.push(char);
      return shown;
    });
}

/** Splits a list of types or template arguments at its own commas. */
export function splitArguments(list: string): string[] {
  if (list.trim() === "") return [];
  let start = 0;
  return outline(list)
    .split(",")
    .map(({ length }) => {
      start += length + 1;
      return list.slice(start - length - 1, start - 1).trim();
    });
}

/** Takes apart a declaration that is already demangled, as logs print them. */
export function parseDeclaration(text: string): Declaration {
  const shape = outline(text);
  const list = /\(_*\)(?: (?:const|volatile|&&?|\[_*\]))*$/.exec(shape);
  if (!list) return { name: text };
  // The return type ends at the last space, but for those in an enclosing method's "() const::".
  const start = shape.replaceAll(" const::", "_const::").lastIndexOf(" ", list.index) + 1;
  const name = text.slice(start, list.index);
  const types = splitArguments(text.slice(list.index + 1, shape.indexOf(")", list.index)));
  return { name: name || text, parameterTypes: types.join() === "void" ? [] : types };
}

export function declarationOf(symbol: string): Declaration {
  const text = demangle(symbol);
  return text === symbol ? { name: symbol } : parseDeclaration(text);
}

/** "kv::append<12>" for "_ZN2kv6appendILi12EEEvNS_5CacheEPKis". */
export function functionName(symbol: string): string {
  // Numba puts its compiler's flags into every name.
  return declarationOf(symbol).name.replace(/^(?:__main__::)?(.*?)\[abi:v\d+\]\[abi:\w+\]$/, "$1");
}

/** Without namespaces and template arguments, which logs and symbols spell differently. */
export function bareName(name = ""): string | undefined {
  return /(\w+)(?:<|$)/.exec(name)?.[1];
}
