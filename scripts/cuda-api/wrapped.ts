/** The names that scale-library-wrappers defines. Macros paste most of them together, so `cpp` spells them out. */
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** Its FFT and DNN folders are placeholders, which it does not build. */
const LIBRARIES = ["BLAS", "RAND", "solver", "sparse"];
const MAX_DEPTH = 6;

/** With the library's own headers in place. SCALE's and ROCm's are left out. */
function inlined(path: string, includes: string, depth = 0): string {
  return readFileSync(path, "utf8").replace(/^\s*#\s*include\s*["<](.+)[">].*/gm, (_, name: string) => {
    const found = [dirname(path), includes].map((folder) => join(folder, name)).find(existsSync);
    return found && depth < MAX_DEPTH ? `\n${inlined(found, includes, depth + 1)}\n` : "";
  });
}

function definedIn(text: string): string[] {
  return [...text.matchAll(/\b(cu[a-z]+[A-Z]\w*)\s*\(/g)].flatMap(({ 0: start, 1: name = "", index }) => {
    let at = index + start.length;
    for (let open = 1; open > 0 && at < text.length; at++) open += Number(text[at] === "(") - Number(text[at] === ")");
    return /^\s*\{/.test(text.slice(at, at + 200)) ? name : [];
  });
}

export function wrappedNames(checkout: string): Set<string> {
  const names = LIBRARIES.flatMap((library) => {
    const [sources = "", includes = ""] = ["src", "include"].map((part) =>
      join(checkout, "redscale_wrappers", library, part),
    );
    return readdirSync(sources).flatMap((file) => {
      const input = inlined(join(sources, file), includes);
      return definedIn(execFileSync("cpp", ["-w", "-P", "-xc++"], { input, encoding: "utf8", maxBuffer: 1 << 28 }));
    });
  });
  return new Set(names);
}
