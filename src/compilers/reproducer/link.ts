/**
 * Link-time optimisation, and HIP's `-fgpu-rdc`, make machine code inside lld. A reproducer is the module that it was
 * working on, as text, with a command that does the same to that one file.
 */
import { existsSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { filesUnder, findProgram, listFolder, tryReadText } from "../../host/files.js";
import type { CompilerExit, SpawnSettings } from "../process.js";
import { siblingOf } from "../version.js";
import type { Workspace } from "../workspace.js";
import { OUTPUTS, shellWords, without } from "./command.js";
import { type Invocation, type Reproducer, readSource, STEM } from "./reproducer.js";

const FILE = `${STEM}.ll`;
const OUTPUT = ["-o", `${STEM}.out`];
/** `--save-temps` numbers its files by stage: "out.0.5.precodegen.bc". */
const SAVED_STAGE = /\.\d\.(?:preopt|promote|internalize|import|opt|precodegen)\.bc$/;
const LINKER = /Program arguments: (\S*\b(?:ld\.)?lld(?:-\d+)?) /;

export const LINK_NEEDS =
  "A link gives one only if the linker is lld (`-fuse-ld=lld`), and its module also crashes the llc, opt or clang in lld's folder";

/** Whether a command takes objects or bitcode, and so may crash with no source to its name. */
export function takesObjects(command: string[]): boolean {
  return without(command, OUTPUTS).some((word) => /^[^-].*\.(?:o|obj|a|bc)$/.test(word));
}

/** Distributions ship llvm-dis apart from clang and lld. clang can do its work, but must be told the triple. */
async function disassembled(bitcode: string, tool: string, workspace: Workspace): Promise<string | undefined> {
  const [dis, clang] = [siblingOf(tool, "llvm-dis"), siblingOf(tool, "clang")];
  const gpus = readFileSync(bitcode, "latin1").match(/amdgcn-amd-amdhsa(?:-scale)?(?!-)|nvptx64-nvidia-cuda/g) ?? [];
  const targets = [...[...new Set(gpus)].map((triple) => ["-triple", triple]), []];
  const asText = ["-emit-llvm", "-disable-llvm-passes", "-Werror=override-module", "-x", "ir"];
  const commands = dis ? [[dis]] : clang ? targets.map((target) => [clang, "-cc1", ...target, ...asText]) : [];
  const folder = workspace.newFolder();
  for (const command of commands) {
    const { status } = await workspace.runIn(folder, [...command, bitcode, "-o", FILE]);
    if (status === 0) return readSource(join(folder, FILE));
  }
  return undefined;
}

/** For a tool that was given one file of bitcode, such as llc. */
export async function* fromBitcode({ command, cwd }: Invocation, workspace: Workspace): AsyncGenerator<Reproducer> {
  const [program = "", ...args] = without(command, OUTPUTS);
  const [bitcode, other] = args.filter((word) => word.endsWith(".bc") && existsSync(resolve(cwd, word)));
  if (!bitcode || other || /lld/.test(basename(program))) return;
  const text = await disassembled(resolve(cwd, bitcode), findProgram(program, process.env) ?? program, workspace);
  if (text) yield { command: [program, ...args.filter((word) => word !== bitcode), FILE, ...OUTPUT], file: FILE, text };
}

/** Commands that do to a module what the link was doing, the plainest first. */
function commandsFor(linker: string, options: string[], saved: string, text: string): string[][] {
  const valuesOf = (pattern: RegExp) => options.flatMap((word) => pattern.exec(word)?.[1] ?? []);
  const level = valuesOf(/^--?(?:lto-|plugin-opt=)O(\d)$/).at(-1) ?? "2";
  const chip = valuesOf(/^--?plugin-opt=(mcpu=.+)/).map((option) => `-${option}`);
  const internal = [
    ...valuesOf(/^--?(?:plugin-opt|mllvm)=(-.+)/),
    ...options.filter((_, at) => /^--?mllvm$/.test(options[at - 1] ?? "")),
  ];
  const isBackEnd = saved.endsWith("precodegen.bc");
  const pipeline = `-passes=${saved.endsWith("import.bc") ? "thin" : ""}lto<O${level}>`;
  const triple = /^target triple = "(.+)"/m.exec(text)?.[1] ?? "";
  const own = isBackEnd
    ? [siblingOf(linker, "llc"), `-O${level}`, "-filetype=obj"]
    : [siblingOf(linker, "opt"), pipeline];
  const viaClang = [
    ...[siblingOf(linker, "clang"), `--target=${triple}`, `-O${level}`, "-c"],
    ...(triple.startsWith("amdgcn") ? ["-nogpulib", ...chip] : []),
    ...(isBackEnd ? ["-Xclang", "-disable-llvm-passes"] : []),
    ...internal.flatMap((option) => ["-mllvm", option]),
  ];
  return [[...own, ...chip, ...internal], viaClang].flatMap(([program, ...args]) =>
    program ? [[program, ...args.flatMap((word) => word ?? []), FILE, ...OUTPUT]] : [],
  );
}

/**
 * A driver deletes the linker's inputs, and ThinLTO saves its stages beside them. So lld first packs all that it reads,
 * and the link is run again on that copy.
 */
export async function* fromLink(
  { cwd }: Invocation,
  workspace: Workspace,
  relink: (settings: Partial<SpawnSettings>) => Promise<CompilerExit>,
): AsyncGenerator<Reproducer> {
  const folder = workspace.newFolder();
  const { lines } = await relink({ env: { LLD_REPRODUCE: join(folder, "link.tar") } });
  const name = LINKER.exec(lines.join("\n"))?.[1];
  const linker = name && (name.includes("/") ? resolve(cwd, name) : findProgram(name, workspace.env));
  if (!linker || listFolder(folder).length === 0) return;
  await workspace.runIn(folder, ["tar", "-xf", "link.tar"]);
  const copy = join(folder, "link");
  // On one thread, the last file saved is of the module that crashed.
  await workspace.runIn(copy, [
    linker,
    "-flavor",
    "gnu",
    "@response.txt",
    "--save-temps",
    "--threads=1",
    "--thinlto-jobs=1",
  ]);
  const saved = filesUnder(copy).filter(({ path }) => SAVED_STAGE.test(path));
  const last = saved.sort((a, b) => a.stats.mtimeMs - b.stats.mtimeMs).at(-1)?.path;
  const text = last && (await disassembled(join(copy, last), linker, workspace));
  if (!text) return;
  const options = shellWords(tryReadText(copy, "response.txt") ?? "");
  for (const command of commandsFor(linker, options, last, text)) yield { command, file: FILE, text };
}
