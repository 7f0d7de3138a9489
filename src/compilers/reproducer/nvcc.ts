/** nvcc writes no reproducer. One is made from the stage that failed and that stage's input file. */
import { extname, join, normalize } from "node:path";
import { findProgram } from "../../host/files.js";
import { baseName } from "../../util/paths.js";
import type { CompilerExit } from "../process.js";
import { INCIDENTAL, OUTPUTS, shellWords, sourcesOf, without } from "./command.js";
import { type Reproducer, readSource, STEM } from "./reproducer.js";

const STAGE = /^(?:cudafe\+\+|cicc|ptxas)$/;

export async function nvccStage(
  command: string[],
  run: (command: string[]) => Promise<CompilerExit>,
  folder: string,
): Promise<Reproducer | undefined> {
  const keep = ["--verbose", "--keep", "--keep-dir", folder, "-o", join(folder, "output")];
  const { status, lines } = await run([
    ...without(command, OUTPUTS, /^(?:-t|--threads)\b/),
    ...sourcesOf(command),
    ...keep,
  ]);
  const steps = lines.filter((line) => line.startsWith("#$ ")).map((line) => line.slice(3));
  const variable = (name: string) => steps.find((step) => step.startsWith(`${name}=`))?.slice(name.length + 1) ?? "";
  const [program = "", ...args] = shellWords(steps.at(-1) ?? "");
  const [source] = sourcesOf([program, ...args]);
  if (!status || !source || !STAGE.test(baseName(program))) return undefined;
  const path = findProgram(baseName(program), { PATH: variable("PATH") }) ?? baseName(program);
  const file = STEM + extname(source);
  // The files that a stage writes are named after the user's.
  const renamed = without([normalize(path), ...args], INCIDENTAL).map((word, at, all) =>
    /^(?:-o|--\w+_file_name)$/.test(all[at - 1] ?? "") ? `${STEM}.${at}${extname(word)}` : word,
  );
  const needsId = renamed.includes("--module_id_file_name") && !renamed.includes("--gen_module_id_file");
  return { command: [...renamed, ...(needsId ? ["--gen_module_id_file"] : []), file], file, text: readSource(source) };
}
