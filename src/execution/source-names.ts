/** Only a debug build has the names of parameters, but the scene's copy of the source may have the kernel's definition. */

import { posix } from "node:path";
import { readAll } from "../formats/bytes.js";
import { bareName, splitArguments } from "../formats/demangle.js";
import { decodeText } from "../formats/text/encoding.js";
import type { Frame } from "../model/common.js";
import { filesWithRole, type Scene } from "../scene/open.js";
import type { Parameter } from "./kernel-code.js";
import { isPointerType, scalarType } from "./types.js";

const MAX_SOURCE_BYTES = 2 << 20;
/** The kernel's first instruction has the line of its name, or of a keyword just before. */
const LINES_BEFORE_NAME = 3;
const MAX_DECLARATION_LINES = 200;
const MAX_DECLARATION_LENGTH = 20_000;
const POINTER_BYTES = 8;
const NOT_A_NAME = /^(?:const|volatile|int|long|short|char|float|double|bool|unsigned|signed|__restrict_*)$/;

function savedTexts(scene: Scene, file?: string): string[] {
  const absolute = (path: string) => posix.resolve("/", scene.manifest.cwd ?? "", path);
  return filesWithRole(scene, "source")
    .filter(({ origin }) => file === undefined || (origin && absolute(origin) === absolute(file)))
    .filter(({ source }) => source.size <= MAX_SOURCE_BYTES)
    .map(({ source }) => decodeText(readAll(source)));
}

/** The Python statement that starts on a frame's line, from the scene's copy of its file. */
export function statementAt(scene: Scene, { file, line }: Frame = {}): string {
  const [text] = file ? savedTexts(scene, file) : [];
  let statement = "";
  for (const next of text && line ? text.split("\n").slice(line - 1, line + MAX_DECLARATION_LINES) : []) {
    statement += next.replace(/#.*/, " ");
    if (statement.split(/[([]/).length <= statement.split(/[)\]]/).length) break;
  }
  return statement;
}

/** The text between the parentheses of the definition of `name` that starts in the first lines of `text`. */
function parameterList(text: string, name: string): string | undefined {
  const start = text.slice(0, MAX_DECLARATION_LENGTH);
  const code = start.replace(/\/\/.*|\/\*[\s\S]*?\*\//g, (comment) => comment.replace(/./g, " "));
  const match = new RegExp(`\\b${name}\\s*\\(([^{;#]*)\\)\\s*\\{`).exec(code);
  return match && code.slice(0, match.index).split("\n").length <= LINES_BEFORE_NAME + 1 ? match[1] : undefined;
}

function listAtLine(scene: Scene, name: string, { file, line }: Frame): string | undefined {
  const [text] = file ? savedTexts(scene, file) : [];
  if (!text || !line) return undefined;
  const lines = text.split("\n").slice(line - 1, line + MAX_DECLARATION_LINES);
  return parameterList(lines.join("\n"), name);
}

/** For a kernel that was built from a string in a script, as CuPy's are: the only definition of that name. */
function onlyList(scene: Scene, name: string): string | undefined {
  const start = new RegExp(`__global__[^;{}]{0,200}?\\b${name}\\s*\\(`, "g");
  const [first, second] = savedTexts(scene).flatMap((text) => [...text.matchAll(start)]);
  return first && !second ? parameterList(first.input.slice(first.index), name) : undefined;
}

function declared(text: string): Pick<Parameter, "name" | "type"> {
  const [, before = "", last = "", array] = /^(.*[\s*&])(\w+)(\s*\[\w*\])?$/s.exec(text) ?? [];
  // In "const Size" the last word is the type of a parameter with no name.
  if (!before.replace(/\b(?:const|volatile|struct)\b/g, "").trim() || NOT_A_NAME.test(last)) return {};
  const type = `${before}${array ? "*" : ""}`
    .replace(/\b__restrict_*|\b__grid_constant__/g, "")
    .replace(/\s+/g, " ")
    .replaceAll(" *", "*")
    .trim();
  return { name: last, type: isPointerType(type) ? type : type.replace(/^const /, "") };
}

function fits(compiled: Parameter, { type }: Pick<Parameter, "type">): boolean {
  if (!isPointerType(type)) return (scalarType(type)?.bytes ?? compiled.bytes) === compiled.bytes;
  return compiled.bytes === POINTER_BYTES && (compiled.type === undefined || isPointerType(compiled.type));
}

/** The compiled parameters with what the source adds, if the definition there agrees with them. */
export function parametersInSource(scene: Scene, definition: Frame, compiled: Parameter[]): Parameter[] | undefined {
  const name = bareName(definition.function);
  const list = name && (listAtLine(scene, name, definition) ?? onlyList(scene, name));
  if (!list || list.includes("...")) return undefined;
  const written = splitArguments(list).map((each) => declared(each.split("=")[0]?.trim() ?? ""));
  if (written.length !== compiled.length || !compiled.every((each, at) => fits(each, written[at] ?? {}))) {
    return undefined;
  }
  return compiled.map((each, at) => ({ ...each, name: written[at]?.name, type: each.type ?? written[at]?.type }));
}
