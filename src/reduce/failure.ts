/** The test "it fails in the same way". */

import { isStackOverflow } from "../compilers/crash/backtrace.js";
import { type Crash, exactIdentity, mayBeSame, readCrash } from "../compilers/crash/crash.js";
import type { CompilerExit } from "../compilers/process.js";
import type { Workspace } from "../compilers/workspace.js";
import { demangle } from "../formats/demangle.js";
import { clangScreen } from "./clang-screen.js";
import type { FirstRun } from "./runner.js";
import type { Property } from "./search/oracle.js";
import type { SecondCompiler } from "./second-compiler.js";

const UNCHECKED = "No second compiler has checked that the result is valid code.";
const AFTER_AN_ERROR = "The compiler reports an error in the source before it crashes, as it did in the original.";
const SOURCE_ERROR = /:\d+:\d+: (?:fatal )?error: (?!Failures have been detected|A signal was caught)/;
const INTERNAL_ERROR = /internal compiler error: .*\n/;
const MAX_FLAKINESS_CHECKS = 3;
const RUNS_PER_FLAKINESS_CHECK = 3;

export class FailureTest {
  readonly crash: Crash;
  /** Whether one source has been seen to crash in several nearby places. */
  isFlaky = false;
  #flakinessChecks = 0;
  readonly #identity: string;
  /** GCC's stack adds nothing to its message, and takes it longer to print than a small source does to compile. */
  readonly #isToldByOneLine: boolean;
  readonly #giveUpOn: RegExp | undefined;

  constructor(
    private readonly workspace: Workspace,
    private readonly first: FirstRun,
    /** The names that the user's own code holds. */
    private readonly names: ReadonlySet<string>,
  ) {
    this.crash = readCrash(first.outcome.lines);
    this.#identity = exactIdentity(this.crash);
    this.#isToldByOneLine =
      this.crash.cause?.kind === "internal" && this.#identity === exactIdentity({ ...this.crash, frames: [] });
    const endings = [...(this.crash.error ? [] : [SOURCE_ERROR]), ...(this.#isToldByOneLine ? [INTERNAL_ERROR] : [])];
    this.#giveUpOn = endings.length > 0 ? new RegExp(endings.map(({ source }) => source).join("|")) : undefined;
  }

  /** `near`: a signal in the same place or just below it. */
  #compare({ status, lines }: CompilerExit): "same" | "near" | "other" {
    if (status === 0 || (status === undefined && !this.#isToldByOneLine)) return "other";
    const crash = readCrash(lines);
    const saysWhy = crash.cause ?? crash.error ?? crash.frames[0];
    // A crash on valid code must stay one: a crash while recovering from an error is another bug.
    if ((!saysWhy && status !== this.first.outcome.status) || (crash.error && !this.crash.error)) return "other";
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
    const { command, file, text } = this.first.runner.best;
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
    return this.isIn(
      await this.workspace.runForked(command, [{ name: this.first.runner.best.file, text }], settings),
      signal,
    );
  }

  /** The test of a source: it fails in the same way, and is no less valid than the last. */
  property(second: SecondCompiler | undefined): Property {
    const { runner, job } = this.first;
    const screens = job?.[1] === "-cc1" && !this.crash.error;
    return {
      holds: async (text, signal) => {
        const fails = await this.isIn(await runner.run(text, { signal, giveUpOn: this.#giveUpOn }), signal);
        return fails && (await second?.allows(text, signal)) !== false;
      },
      adopt: async (text, signal) => {
        runner.best.text = text;
        await second?.adopt(text, signal);
      },
      hints: this.#hints(),
      ...(screens && { screen: (example) => clangScreen(this.workspace, job, runner.best.file, example) }),
    };
  }

  /** Why the result is not known to be valid, where no second compiler says. An error that was to be kept needs no word. */
  get doubt(): string | undefined {
    const { error, cause, frames } = this.crash;
    if (!error) return UNCHECKED;
    return cause || frames.length > 0 ? AFTER_AN_ERROR : undefined;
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
