/** A build with `-lineinfo` has no names of parameters, but it has the line where the kernel is defined. */
import { posix } from "node:path";
import { splitArguments } from "../../../formats/demangle.js";
import type { Frame } from "../../../model/common.js";
import { filesWithRole, type Scene } from "../../../scene/open.js";
import { isPointerType } from "./types.js";

const MAX_SOURCE_BYTES = 2 << 20;
/** The kernel's first instruction has the line of its name, or of a keyword just before. */
const LINES_BEFORE_NAME = 3;
const MAX_DECLARATION_LINES = 200;
const NOT_A_NAME = /^(?:const|volatile|int|long|short|char|float|double|bool|unsigned|signed|__restrict_*)$/;

function savedText(scene: Scene, file: string): string | undefined {
  const absolute = (path: string) => posix.resolve("/", scene.manifest.cwd ?? "", path);
  const source = filesWithRole(scene, "source").find(
    ({ origin }) => origin && absolute(origin) === absolute(file),
  )?.source;
  return source && source.size <= MAX_SOURCE_BYTES ? source.read(0, source.size).toString("utf8") : undefined;
}

/** The text between the parentheses of the definition of `name` that starts in the first lines of `text`. */
function parameterList(text: string, name: string): string | undefined {
  const code = text.replace(/\/\/.*|\/\*[\s\S]*?\*\//g, (comment) => comment.replace(/./g, " "));
  const match = new RegExp(`\\b${name}\\s*\\(([^{;#]*)\\)\\s*\\{`).exec(code);
  return match && code.slice(0, match.index).split("\n").length <= LINES_BEFORE_NAME + 1 ? match[1] : undefined;
}

/** The names in the scene's copy of the source, if the definition there agrees with the compiled one. */
export function namesInSource(
  scene: Scene,
  definition: Frame,
  count: number,
  types?: string[],
): (string | undefined)[] | undefined {
  const name = /(\w+)(?:<|$)/.exec(definition.function ?? "")?.[1];
  const text = definition.file && savedText(scene, definition.file);
  if (!name || !text || !definition.line) return undefined;
  const lines = text.split("\n").slice(definition.line - 1, definition.line + MAX_DECLARATION_LINES);
  const declared = splitArguments(parameterList(lines.join("\n"), name) ?? "").map(
    (each) => each.split("=")[0]?.trim() ?? "",
  );
  const agrees = (each: string, at: number) =>
    !each.includes("...") && (!types || !/\*[\w\s]*$/.test(each) || isPointerType(types[at]));
  if (declared.length !== count || !declared.every(agrees)) return undefined;
  return declared.map((each) => {
    const [, before = "", last = ""] = /^(.*[\s*&])(\w+)(?:\s*\[\w*\])?$/s.exec(each) ?? [];
    // In "const Size" the last word is the type of a parameter with no name.
    return before.replace(/\b(?:const|volatile|struct)\b/g, "").trim() && !NOT_A_NAME.test(last) ? last : undefined;
  });
}
