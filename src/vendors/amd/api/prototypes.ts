/** The functions that a C header declares. */

export interface Prototype {
  returns: string;
  /** As written, with their names. */
  parameters: string[];
}

export interface Parameter {
  /** An array is given as a pointer. */
  type: string;
  name: string;
}

const COMMENT_OR_DIRECTIVE = /\/\*[\s\S]*?(?:\*\/|$(?![\s\S]))|\/\/.*|^[ \t]*#(?:.*\\\r?\n)*.*/gm;
const DECLARATION = /^(?<before>[\w\s*]+[\s*])(?<name>\w+) ?\((?<list>[^()]*)\) ?$/;
/** Macros with arguments: attributes, and the runtime's default values. */
const ANNOTATION = /\b(?:[A-Z][A-Z_\d]+|__dv|__attribute__) ?\((?:[^()]|\([^()]*\))*\)|"[^"]*"/g;
/** Calling conventions, visibility and CUDA's execution spaces. */
const QUALIFIER = /\b(?:[A-Z][A-Z_\d]+|__\w+__|extern)\b/g;
const MAX_DECLARATION_LENGTH = 4000;

function tidied(text: string): string {
  return text
    .replace(/ ?\* ?/g, "* ")
    .replace(/\* (?=\*)/g, "*")
    .replace(/ +/g, " ")
    .trim();
}

/** The first declaration of each name. Inline overloads and functions for device code alone are not the library's. */
export function prototypesIn(header: string): Map<string, Prototype> {
  const found = new Map<string, Prototype>();
  for (const piece of header.replace(COMMENT_OR_DIRECTIVE, " ").split(";")) {
    const statement = piece.slice(Math.max(piece.lastIndexOf("{"), piece.lastIndexOf("}")) + 1).replace(/\s+/g, " ");
    if (statement.length > MAX_DECLARATION_LENGTH) continue;
    const { before = "", name, list = "" } = DECLARATION.exec(statement.replace(ANNOTATION, ""))?.groups ?? {};
    const isOnDevice = before.includes("__device__") && !before.includes("__host__");
    const returns = tidied(before.replace(QUALIFIER, ""));
    if (!name || !returns || found.has(name) || isOnDevice || /\b(?:return|else|typedef|static)\b/.test(before))
      continue;
    const parameters = list.split(",").map((parameter) => tidied(parameter.replace(/=.*/, "")));
    found.set(name, { returns, parameters: parameters.filter((parameter) => parameter && parameter !== "void") });
  }
  return found;
}

export function parseParameter(text: string): Parameter {
  const [, type = text, name = "", array] = /^(.*[ *])(\w+)(\[\w*\])?$/.exec(text) ?? [];
  return { type: type.trim() + (array ? "*" : ""), name };
}

/** "cuComplex" for `const cuComplex* const*`. */
export function baseType({ type }: Parameter): string {
  return type.replace(/\bconst\b|\*/g, "").trim();
}
