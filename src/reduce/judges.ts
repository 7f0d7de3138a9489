/** Finds other compilers that can read the source of a crash. */
import { OUTPUTS, optionsOf, without } from "../compilers/reproducer/command.js";
import { frontEndsOf } from "../compilers/reproducer/isolate.js";
import { versionOf } from "../compilers/version.js";
import type { Workspace } from "../compilers/workspace.js";
import { findProgram, listFolder, searchPath } from "../host/files.js";

/** Errors since C99, which older compilers only warn of. */
const STRICT_C = ["implicit-int", "implicit-function-declaration", "int-conversion"].map((name) => `-Werror=${name}`);

export interface Judge {
  version: string;
  /** It only checks the file. */
  command: string[];
  /** Both are clang, or both GCC. */
  isRelated: boolean;
}

/** The options that make another driver read a source as this front-end command does. */
function optionsLike(job: string[]): { options: string[]; needsClang: boolean } {
  const value = (flag: string) => optionsOf(job).find(([name]) => name === flag)?.[1];
  const given = job[1] === "-cc1" ? value("-x") : job[0]?.endsWith("plus") ? "c++" : "c";
  const language = given?.replace(/-?cpp-output$/, "") || "c";
  const side = job.includes("-fcuda-is-device")
    ? ["--cuda-device-only", `--cuda-gpu-arch=${value("-target-cpu")}`]
    : ["--cuda-host-only"];
  const options = [
    ...["-fsyntax-only", "-x", language, ...job.filter((word) => /^-(?:std=|fopenmp$)/.test(word))],
    ...(/^(?:cuda|hip)$/.test(language) ? [...side, "-nocudainc", "-nocudalib"] : []),
    ...(language === "c" && !job.some((word) => /^-std=\w+(?:89|90)$/.test(word)) ? STRICT_C : ["-w"]),
  ];
  return { options, needsClang: !/^c(?:\+\+)?$/.test(language) };
}

/** The newest of a family on the PATH that is not the one that crashed. */
async function otherThan(own: string | undefined, family: string, workspace: Workspace) {
  const pattern = new RegExp(`^${family}(?:-(\\d+))?$`);
  const release = (name: string) => Number(pattern.exec(name)?.[1] ?? 0);
  const number = (version: string | undefined) => version?.match(/\d+\.\d+\.\d+/)?.[0];
  const names = searchPath(workspace.env.PATH).flatMap((folder) =>
    listFolder(folder).filter((name) => pattern.test(name)),
  );
  for (const name of [...new Set(names)].sort((a, b) => release(b) - release(a))) {
    const program = findProgram(name, workspace.env);
    const version = program && (await versionOf([program], workspace));
    if (program && version && number(version) !== number(own)) return { program, version };
  }
  return undefined;
}

/** `job` is the front end that crashes. The other family comes first, since another release may share the bug. */
export async function findJudges(
  workspace: Workspace,
  job: string[],
  version: string | undefined,
  file: string,
): Promise<Judge[]> {
  const { options, needsClang } = optionsLike(job);
  const [related, unrelated] = job[1] === "-cc1" ? ["clang", "gcc"] : ["gcc", "clang"];
  const judges: Judge[] = [];
  for (const family of needsClang ? [related] : [unrelated, related]) {
    const other = await otherThan(version, family, workspace);
    if (!other) continue;
    const own = family === "clang" ? ["-Wno-invalid-constexpr", "-fno-spell-checking"] : [];
    const driver = [other.program, ...options, ...own, file];
    const [front] = await frontEndsOf(driver, (words) => workspace.run(words, [{ name: file, text: "" }]));
    const command = front && [...without(front, OUTPUTS), file, "-o", "/dev/null"];
    if (command) judges.push({ version: other.version, command, isRelated: family === related });
  }
  return judges;
}
