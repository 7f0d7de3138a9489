/** Undoes the inclusion of system headers, since one compiler's copy of them seldom suits another. */

const MARKER = /^# \d+ "(?<file>(?:[^"\\]|\\.)*)"(?<flags>.*)/;
/** Headers that each compiler finds in its own way. */
const STANDARD = /\/(?:include\/c\+\+\/\w[\w.]*|lib\/(?:clang\/[^/]+|gcc\/[^/]+\/[^/]+)\/include)\/(?!.*\.\.)(.+)/;

/** A preprocessed source as far as its last header, with an `#include` in place of each system header. */
export function withIncludes(preprocessed: string): string {
  const kept: string[] = [];
  /** `depth` counts open headers, and `system` is the depth of the outermost system header among them. */
  let [depth, system, end] = [0, 0, 0];
  for (const line of preprocessed.split("\n")) {
    const { file, flags = "" } = (line[0] === "#" && MARKER.exec(line)?.groups) || {};
    if (file === undefined) {
      if (system === 0) kept.push(line);
    } else if (flags.includes("1")) {
      depth++;
      if (system > 0 || !flags.includes("3") || file.startsWith("<")) continue;
      system = depth;
      kept.push(`#include <${STANDARD.exec(file)?.[1] ?? file}>`);
    } else if (flags.includes("2")) {
      if (system === depth) system = 0;
      if (--depth === 0) end = kept.length;
    }
  }
  return `${kept.slice(0, end).join("\n")}\n`;
}
