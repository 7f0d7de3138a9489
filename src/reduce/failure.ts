/** The test "it fails in the same way". */

import { extname } from "node:path";
import { isStackOverflow } from "../compilers/crash/backtrace.js";
import { type Crash, exactIdentity, mayBeSame, readCrash } from "../compilers/crash/crash.js";
import type { CompilerExit } from "../compilers/process.js";
import { C_FAMILY, OUTPUTS, without } from "../compilers/reproducer/command.js";
import { frontEndsOf } from "../compilers/reproducer/isolate.js";
import { type Reproducer, TRITON_REPLAY } from "../compilers/reproducer/reproducer.js";
import type { Workspace } from "../compilers/workspace.js";
import { demangle } from "../formats/demangle.js";
import { Checkpoints } from "./checkpoints.js";
import { clangScreen } from "./clang-screen.js";
import type { Property } from "./search/oracle.js";
import { SecondCompiler, UNCHECKED, type Validity } from "./second-compiler.js";

const AFTER_AN_ERROR = {
  doubt: "The compiler reports an error in the source before it crashes, as it did in the original.",
};
const SOURCE_ERROR = /:\d+:\d+: (?:fatal )?error: (?!Failures have been detected|A signal was caught)/;
const MAX_FLAKINESS_CHECKS = 3;
const RUNS_PER_FLAKINESS_CHECK = 3;

export class FailureTest {
  readonly crash: Crash;
  /** Whether one source has been seen to crash in several nearby places. */
  isFlaky = false;
  #flakinessChecks = 0;
  /** The latest source that showed it. */
  #example: Reproducer;
  #second?: SecondCompiler;
  readonly #identity: string;
  readonly #giveUpOn: RegExp | undefined;

  constructor(
    private readonly workspace: Workspace,
    example: Reproducer,
    private readonly outcome: CompilerExit,
    /** The names that the user's own code holds. */
    private readonly names: ReadonlySet<string>,
  ) {
    this.#example = example;
    this.crash = readCrash(outcome.lines);
    this.#identity = exactIdentity(this.crash);
    this.#giveUpOn = this.crash.error ? undefined : SOURCE_ERROR;
  }

  /** `near`: a signal in the same place or just below it. */
  #compare({ status, lines }: CompilerExit): "same" | "near" | "other" {
    if (status === undefined || status === 0) return "other";
    const crash = readCrash(lines);
    const saysWhy = crash.cause ?? crash.error ?? crash.frames[0];
    // A crash on valid code must stay one: a crash while recovering from an error is another bug.
    if ((!saysWhy && status !== this.outcome.status) || (crash.error && !this.crash.error)) return "other";
    if (this.#isLike(exactIdentity(crash))) return "same";
    const hasStack = (each: Crash) => !each.cause && each.frames.length > 0 && !isStackOverflow(each.frames);
    return hasStack(crash) && hasStack(this.crash) && mayBeSame(this.crash, crash) ? "near" : "other";
  }

  async isIn(outcome: CompilerExit, signal?: AbortSignal): Promise<boolean> {
    const likeness = this.#compare(outcome);
    if (likeness === "near" && !this.isFlaky && this.#flakinessChecks++ < MAX_FLAKINESS_CHECKS)
      await this.#checkFlakiness(signal);
    return likeness === "same" || (likeness === "near" && this.isFlaky);
  }

  /** A wild pointer does not always stop the compiler in the same function, even on one source. */
  async #checkFlakiness(signal: AbortSignal | undefined): Promise<void> {
    const { command, file, text } = this.#example;
    for (let run = 0; run < RUNS_PER_FLAKINESS_CHECK && !this.isFlaky; run++) {
      if (this.#compare(await this.workspace.run(command, [{ name: file, text }], { signal })) === "near")
        this.isFlaky = true;
    }
  }

  /** A message may end in one of the user's names without quotes, and that must be free to change. */
  #isLike(identity: string): boolean {
    const [, before = "", name = "", after = ""] = /^(\["[^"]* )([A-Za-z_]\w*)(".*)$/.exec(this.#identity) ?? [];
    const isFree = this.names.has(name) && identity.startsWith(before) && identity.endsWith(after);
    return identity === this.#identity || (isFree && /^\w*$/.test(identity.slice(before.length, -after.length)));
  }

  async isShownBy(command: string[], text: string, signal: AbortSignal): Promise<boolean> {
    const settings = { signal, giveUpOn: this.#giveUpOn };
    return this.isIn(await this.workspace.runForked(command, [{ name: this.#example.file, text }], settings), signal);
  }

  /** The test of a source, by the fastest means that this compiler offers. */
  async property(version: string | undefined, signal: AbortSignal): Promise<Property> {
    const { workspace } = this;
    const { command, file, text } = this.#example;
    const jobs = C_FAMILY.test(extname(file))
      ? await frontEndsOf(command, (words) => workspace.runForked(words, [{ name: file, text: "" }], { signal }))
      : [];
    const [job] = jobs.length === 1 ? jobs : [];
    const isClang = job?.[1] === "-cc1";
    // After a crash GCC's driver compiles three more times, to see whether it recurs.
    const direct = job && !isClang ? [...without(job, OUTPUTS), file, "-o", "out.s"] : undefined;
    const fastest = direct && (await this.isShownBy(direct, text, signal)) ? direct : command;
    const checkpoints =
      (job || command.includes(TRITON_REPLAY)) && workspace.forks
        ? new Checkpoints(workspace, fastest, file, text, (outcome) => this.isIn(outcome))
        : undefined;
    if (job && !this.crash.error) this.#second = await SecondCompiler.find(workspace, file, job, version);
    return {
      adopt: async (best, until) => this.#second?.adopt(best, until),
      holds: async (candidate, until) => {
        const outcome = await checkpoints?.run(candidate, { signal: until, giveUpOn: this.#giveUpOn });
        const fails = outcome ? await this.isIn(outcome, until) : await this.isShownBy(fastest, candidate, until);
        const holds = fails && (await this.#second?.allows(candidate, until)) !== false;
        if (holds) this.#example = { command: fastest, file, text: candidate };
        if (holds && checkpoints) checkpoints.best = candidate;
        return holds;
      },
      hints: this.#hints(),
      ...(job && isClang && !this.crash.error && { screen: (example) => clangScreen(workspace, job, file, example) }),
    };
  }

  /** `undefined` where the failure to keep is an error in the source. */
  async validityOf(text: string): Promise<Validity | undefined> {
    return this.crash.error && !this.crash.cause && this.crash.frames.length === 0
      ? undefined
      : ((await this.#second?.verdictOn(text)) ?? (this.crash.error ? AFTER_AN_ERROR : UNCHECKED));
  }

  /** The functions that the compiler was in, without their namespaces and arguments. */
  #hints(): Set<string> {
    const quoted = this.crash.context.flatMap(
      (entry) => /(?:definition|declaration|body) '(.+)'/.exec(entry)?.[1] ?? [],
    );
    const names = [demangle(this.crash.function ?? ""), ...quoted].flatMap((name) => {
      const unadorned = name.replace(/\(anonymous namespace\)/g, "").replace(/[<(].*/, "");
      return /[\w$]+$/.exec(unadorned)?.[0] ?? [];
    });
    return new Set(names);
  }
}
