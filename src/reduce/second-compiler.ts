/**
 * A compiler that crashes half way has not read the rest, and a maintainer ranks a crash on invalid code far lower. So
 * another compiler is asked too. It often refuses headers that were preprocessed for the first, and gets its say from
 * the first step that it accepts.
 */
import { readCrash } from "../compilers/crash/crash.js";
import type { CompilerExit } from "../compilers/process.js";
import { OUTPUTS, optionsOf, without } from "../compilers/reproducer/command.js";
import { frontEndsOf } from "../compilers/reproducer/isolate.js";
import { versionOf } from "../compilers/version.js";
import type { Workspace } from "../compilers/workspace.js";
import { findProgram, listFolder, searchPath } from "../host/files.js";
import type { ReductionRecord } from "../model/compiler.js";
import { Checkpoints } from "./checkpoints.js";

/** Above this a source still holds whole headers. */
const MAX_BYTES_TO_OFFER = 400_000;
const ERROR = /\berror: /;
/** Errors since C99, which older compilers only warn of. */
const STRICT_C = ["implicit-int", "implicit-function-declaration", "int-conversion"].map((name) => `-Werror=${name}`);

interface Judge {
  version: string;
  command: string[];
}

/** What is known of the result: who accepts it, or why nobody does. */
export type Validity = Pick<ReductionRecord, "checkedBy" | "doubt">;

export const UNCHECKED: Validity = { doubt: "No second compiler was there to check that the result is valid code." };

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

export class SecondCompiler {
  #chosen?: { judge: Judge; checkpoints?: Checkpoints };

  private constructor(
    private readonly workspace: Workspace,
    private readonly file: string,
    private readonly judges: Judge[],
  ) {}

  /** `job` is the front end that crashes. The other family comes first, since another release may share the bug. */
  static async find(
    workspace: Workspace,
    file: string,
    job: string[],
    own: string | undefined,
  ): Promise<SecondCompiler> {
    const { options, needsClang } = optionsLike(job);
    const families = needsClang ? ["clang"] : job[1] === "-cc1" ? ["gcc", "clang"] : ["clang", "gcc"];
    const judges: Judge[] = [];
    for (const family of families) {
      const other = await otherThan(own, family, workspace);
      if (!other) continue;
      const tolerant = family === "clang" ? ["-Wno-invalid-constexpr", "-fno-spell-checking"] : [];
      const driver = [other.program, ...options, ...tolerant, file];
      const [front] = await frontEndsOf(driver, (words) => workspace.run(words, [{ name: file, text: "" }]));
      if (front)
        judges.push({ version: other.version, command: [...without(front, OUTPUTS), file, "-o", "/dev/null"] });
    }
    return new SecondCompiler(workspace, file, judges);
  }

  #run({ command }: Judge, text: string, signal?: AbortSignal): Promise<CompilerExit> {
    return this.workspace.runForked(command, [{ name: this.file, text }], { signal, giveUpOn: ERROR });
  }

  /** Told of each source that the search has moved to. */
  async adopt(text: string, signal: AbortSignal): Promise<void> {
    if (this.#chosen?.checkpoints) this.#chosen.checkpoints.best = text;
    if (this.#chosen || text.length > MAX_BYTES_TO_OFFER) return;
    for (const judge of this.judges) {
      if ((await this.#run(judge, text, signal)).status !== 0) continue;
      const accepts = async ({ status }: CompilerExit) => status === 0;
      const { workspace, file } = this;
      const checkpoints = workspace.forks ? new Checkpoints(workspace, judge.command, file, text, accepts) : undefined;
      this.#chosen = { judge, checkpoints };
      return;
    }
  }

  async allows(text: string, signal: AbortSignal): Promise<boolean> {
    if (!this.#chosen) return true;
    const { judge, checkpoints } = this.#chosen;
    const outcome =
      (await checkpoints?.run(text, { signal, giveUpOn: ERROR })) ?? (await this.#run(judge, text, signal));
    return outcome.status === 0;
  }

  async verdictOn(text: string): Promise<Validity> {
    const reasons: string[] = [];
    for (const { version, command } of this.judges) {
      const { status, lines } = await this.workspace.run(command, [{ name: this.file, text }]);
      if (status === 0) return { checkedBy: version };
      reasons.push(`${version} ${readCrash(lines).error ? "refuses it" : "fails on it too"}`);
    }
    return reasons.length > 0 ? { doubt: `The result may not be valid code: ${reasons.join(", and ")}.` } : UNCHECKED;
  }
}
