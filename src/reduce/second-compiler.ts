/**
 * A compiler that crashes half way has not read the rest, and a maintainer ranks a crash on invalid code far lower. So
 * once another compiler has accepted a source, it must accept each step from there.
 */
import { readCrash } from "../compilers/crash/crash.js";
import type { CompilerExit } from "../compilers/process.js";
import type { Workspace } from "../compilers/workspace.js";
import type { ReductionRecord } from "../model/compiler.js";
import { endedEarly } from "./checkpoints.js";
import type { Judge } from "./judges.js";
import { Runner } from "./runner.js";
import { hasStart } from "./tokens.js";

/** A larger source still holds headers that were preprocessed for the first compiler. */
const MAX_BYTES_TO_OFFER = 100_000;
const ERROR = /\berror: .*\n/;

/** The headers before the user's code, in a source that crashes the front end. */
export interface Headers {
  text: string;
  /** The same, for a compiler of another family. */
  included(): string;
  /** The crash comes before the templates that are instantiated at the end, which take seconds. */
  endsEarly: boolean;
}

type Check = (text: string, signal: AbortSignal) => Promise<boolean>;

const isAccepted = (run: CompilerExit): boolean => run.status === 0 || endedEarly(run);
const squeezed = (text: string): string => text.replace(/\s+/g, "");

export class SecondCompiler {
  /** Checks a whole source. */
  #whole?: { check: Check; runner: Runner };
  /** Checks the user's code behind headers of the judge's own, and has accepted `text`. */
  #own?: { check: Check; text: string };

  constructor(
    private readonly workspace: Workspace,
    private readonly file: string,
    private readonly judges: Judge[],
    private headers?: Headers,
  ) {}

  /** Whether the user's code is being held as it is, because no judge accepts what is left of the headers. */
  get isInTheWay(): boolean {
    return this.#own !== undefined && !this.#whole;
  }

  standAside(): void {
    this.#own = undefined;
  }

  /** Told of each source that the search has moved to. */
  async adopt(text: string, signal: AbortSignal): Promise<void> {
    const { headers } = this;
    if (this.#whole) this.#whole.runner.best.text = text;
    else if (headers && hasStart(text, headers.text)) {
      const own = text.slice(headers.text.length);
      const check = this.#own?.check ?? (await this.#checkBehind(headers, own, signal));
      if (check) this.#own = { check, text: own };
      else this.headers = undefined;
    } else this.#whole = await this.#checkOfWhole(text, signal);
  }

  async allows(text: string, signal: AbortSignal): Promise<boolean> {
    if (this.#whole) return this.#whole.check(text, signal);
    if (!this.#own || !this.headers) return true;
    if (hasStart(text, this.headers.text)) return this.#own.check(text.slice(this.headers.text.length), signal);
    // The first compiler reads the headers before it crashes, so they need no second.
    const isOwnUnchanged = squeezed(text.slice(-4 * this.#own.text.length)).endsWith(squeezed(this.#own.text));
    return isOwnUnchanged || (await this.#checkOfWhole(text, signal)) !== undefined;
  }

  async verdictOn(text: string): Promise<Pick<ReductionRecord, "checkedBy" | "doubt">> {
    const reasons: string[] = [];
    for (const { version, command } of this.judges) {
      const { status, lines } = await this.workspace.run(command, [{ name: this.file, text }]);
      if (status === 0) return { checkedBy: version };
      reasons.push(`${version} ${readCrash(lines).error ? "refuses it" : "fails on it too"}`);
    }
    return { doubt: `The result may not be valid code: ${reasons.join(", and ")}.` };
  }

  async #checkOfWhole(first: string, signal: AbortSignal) {
    const { workspace, file } = this;
    for (const { command } of first.length > MAX_BYTES_TO_OFFER ? [] : this.judges) {
      const { status } = await workspace.runForked(command, [{ name: file, text: first }], { signal, giveUpOn: ERROR });
      if (status !== 0) continue;
      const runner = Runner.paused(workspace, { command, file, text: first }, { isExpected: isAccepted });
      const check: Check = async (text, until) =>
        isAccepted(await runner.run(text, { signal: until, giveUpOn: ERROR }));
      return { check, runner };
    }
    return undefined;
  }

  async #checkBehind(headers: Headers, first: string, signal: AbortSignal): Promise<Check | undefined> {
    for (const { command, isRelated } of this.judges) {
      const start = isRelated ? headers.text : headers.included();
      const plan = { start, mayEndEarly: headers.endsEarly, isExpected: isAccepted };
      const runner = Runner.paused(this.workspace, { command, file: this.file, text: start + first }, plan);
      const check: Check = async (own, until) =>
        isAccepted(await runner.run(start + own, { signal: until, giveUpOn: ERROR }));
      if (await check(first, signal)) return check;
    }
    return undefined;
  }
}
