/** What `MLIR_ENABLE_DUMP` prints: the IR before each pass, and after one that failed. */

const HEADER = /^\/\/ -----\/\/ IR Dump (?<side>Before|After) (?<pass>[\w:]+)(?<failed> Failed)?.*\n/gm;

export interface LastPass {
  pass: string;
  before: string;
  /** False where the dumps simply end. */
  failed: boolean;
}

export function lastPassIn(dumps: string): LastPass | undefined {
  const headers = [...dumps.matchAll(HEADER)];
  const failure = headers.find(({ groups }) => groups?.failed);
  const header = headers.findLast(
    ({ groups, index }) =>
      groups?.side === "Before" && (!failure || (index < failure.index && groups.pass === failure.groups?.pass)),
  );
  if (!header) return undefined;
  const rest = dumps.slice(header.index + header[0].length);
  const [before = ""] = /^[\s\S]*?^\}.*\n(?:#loc.*\n)*/m.exec(rest) ?? [rest];
  return { pass: header.groups?.pass ?? "", before, failed: failure !== undefined };
}
