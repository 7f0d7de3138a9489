/** Runs the rules over one log, and folds the lines that repeat. */
import type { ByteSource } from "../formats/bytes.js";
import type { Process } from "../model/common.js";
import type { Finding } from "../model/report.js";
import { InputError, PartError } from "../util/errors.js";
import { describeMatch, shapeOf } from "./describe.js";
import { mergeFindings } from "./merge.js";
import type { LogObservation } from "./observation.js";
import { processFrom, processKey } from "./process.js";
import { sequelsIn } from "./progress.js";
import { isOnlyMentioned, wasSurvived } from "./quote.js";
import { Repeats } from "./repeats.js";
import type { LogLine, LogRule, RuleRole } from "./rule.js";
import { inRuns } from "./runs.js";
import { type Candidate, type ScanListener, type Scanner, TAIL_LINES, type Tail } from "./scan.js";
import { compareTimes, timeBetween } from "./time.js";
import { placeOfTraceback } from "./traceback.js";

/** When several rules match a line, the one whose role comes first here takes it. */
const ROLES: RuleRole[] = ["cause", "symptom", "aftermath", "warning", "noise", "ordinary"];
/** After this many lines that differ only in their numbers, repeats are counted without being described. */
const MAX_DESCRIBED_REPEATS = 256;
/** The same where a line's context must be picked out from among other processes' lines. */
const MAX_DESCRIBED_AMONG_RANKS = 32;
/** The same, in lines of context, for a rule that asks for many. */
const MAX_DESCRIBED_CONTEXT = 1 << 15;
/** A server may repeat an error with each request's name. After this many, only the error's own words are compared. */
const MAX_DESCRIBED_WORDINGS = 256;
/** The text kept before the match, which tells one library's error from another's. */
const GIST_LEAD_IN = 20;
/** Wrappers repeat an error in their own words, and a few of those are worth quoting. */
const MAX_WORDINGS = 4;
const MAX_OBSERVATIONS_OF_RULE = 200;
/** Past that limit, only these rules go on counting the errors that they have. */
const COUNTED_TO_THE_END: RuleRole[] = ["cause", "symptom", "aftermath"];
/** In a kernel log, the same error after this long is another fault. */
const SAME_FAULT_MS = 12 * 3600_000;
const MAX_REPORTERS = 1 << 17;

export interface LogReading {
  /** In file order. */
  observations: LogObservation[];
  notes: string[];
  /** What ended the scan early, and the first error of each rule that threw. */
  failures: Error[];
}

export function readLog(source: ByteSource, scanner: Scanner, onProgress?: (text: string) => void): LogReading {
  const tally = new Tally(source.name);
  const { notes, failures } = tally;
  try {
    scanner.scan(source, tally, onProgress);
    tally.review(source);
  } catch (error) {
    failures.set("", error instanceof InputError ? error : new PartError(`the scan of ${source.name}`, error));
  }
  const seen = [...tally.observations.values()].filter(({ role }) => role !== "harmless");
  return {
    // The last lines are read a second time, after all the others.
    observations: inRuns(seen.sort((a, b) => (a.line ?? 0) - (b.line ?? 0))),
    notes: [...notes],
    failures: [...failures.values()],
  };
}

type Kept = LogObservation & { isUnreported?: true };

class Tally implements ScanListener {
  readonly observations = new Map<string, LogObservation>();
  readonly notes = new Set<string>();
  readonly failures = new Map<string, Error>();
  readonly exhausted = new Set<LogRule>();
  reporters = 0;
  readonly #repeats = new Repeats<Kept>();
  /** How many new wordings of each rule's errors turned out to be nothing new. */
  readonly #wordings = new Map<LogRule, number>();
  readonly #ofRule = new Map<LogRule, Kept[]>();
  /** The latest key of each error of a kernel log. */
  readonly #occasions = new Map<string, string>();
  /** The numbers of the latest lines that a rule has taken. */
  readonly #taken = new Float64Array(TAIL_LINES);
  #tail?: Tail;

  constructor(readonly file: string) {}

  onCandidate(candidate: Candidate): LogObservation | undefined {
    const { text } = candidate.line;
    const isStated = (word: string) => text.includes(word) && !isOnlyMentioned(text, text.indexOf(word));
    const rules = candidate.rules.filter(({ triggers }) => triggers.some(isStated));
    for (const rule of rules) if (rule.role === "detail") this.#apply(rule, candidate);
    const observation = this.#compete(
      rules.filter(({ role }) => role !== "detail"),
      candidate,
    );
    if (observation && !observation.isUnreported)
      this.#taken[candidate.line.number % TAIL_LINES] = candidate.line.number;
    return observation;
  }

  onTail(tail: Tail): void {
    this.#tail = tail;
    for (const candidate of tail.candidates) {
      const { number, text } = candidate.line;
      if (this.#taken[number % TAIL_LINES] === number || isOnlyMentioned(text, text.length)) continue;
      this.#compete(candidate.rules, candidate);
    }
  }

  /** Adds what only the whole log shows. */
  review(source: ByteSource): void {
    if ([...this.observations.values()].every(({ role }) => role === "detail" || role === "harmless")) return;
    const tail = this.#tail?.lines() ?? [];
    const sequelOf = sequelsIn(tail);
    for (const [key, observation] of this.observations) {
      const { last, finding } = observation;
      if (last) last.sequel = sequelOf(last.line);
      const rule = [...this.#ofRule.keys()].find(({ id }) => id === observation.rule);
      if (!rule?.review) continue;
      const description = rule.review(source, tail);
      const line = description?.evidence?.[0]?.line;
      if (!description) this.observations.delete(key);
      else Object.assign(observation, { finding: { ...finding, ...description }, line, count: 1, last: undefined });
    }
  }

  #compete(rules: LogRule[], candidate: Candidate): Kept | undefined {
    const rank = (a: LogRule, b: LogRule) =>
      ROLES.indexOf(a.role) - ROLES.indexOf(b.role) || (b.precedence ?? 0) - (a.precedence ?? 0);
    let harmless: Kept | undefined;
    for (const rule of rules.toSorted(rank)) {
      if (harmless && rule.role === "ordinary") break;
      const observation = this.#apply(rule, candidate);
      if (observation?.role === "harmless") harmless = observation;
      else if (observation) return observation;
    }
    return harmless;
  }

  /** Undefined if the rule does not take the line. */
  #apply(rule: LogRule, candidate: Candidate): Kept | undefined {
    const match = rule.pattern.exec(candidate.line.text);
    if (!match) return undefined;
    const groups = { ...match.groups };
    const wordings = this.#wordings.get(rule) ?? 0;
    const { line } = candidate;
    const { shape, numbers } = shapeOf(wordings > MAX_DESCRIBED_WORDINGS ? gistOf(line, match) : line.text);
    const { before = 0, after = 0 } = rule.context ?? {};
    const most = line.process && before + after > 0 ? MAX_DESCRIBED_AMONG_RANKS : MAX_DESCRIBED_REPEATS;
    const limit = Math.min(most, MAX_DESCRIBED_CONTEXT / (before + after));
    const read = (isNewShape: boolean) => {
      try {
        const observation = this.#describe(rule, candidate, groups, isNewShape);
        if (isNewShape && observation?.count !== 1) this.#wordings.set(rule, wordings + 1);
        if (observation) return [observation];
      } catch (error) {
        // Reading the line by its shape would hide the bug.
        this.#taken[line.number % TAIL_LINES] = line.number;
        const part = `the log rule ${rule.id}, at ${this.file}:${line.number},`;
        if (!this.failures.has(rule.id)) this.failures.set(rule.id, new PartError(part, error));
      }
      return [];
    };
    const count = (seen: LogObservation) => {
      seen.last = { ...seen.last, line: line.number, stamp: line };
      this.#countReport(seen, { ...line.process, ...processFrom(groups) }, line.time);
    };
    // A line of another host's kernel, or of another day, is no repeat.
    const occasion = `${line.process?.pid === undefined ? line.process?.host : ""} ${line.clock?.slice(0, 5)}`;
    return this.#repeats.handle({ shape: `${rule.id} ${occasion} ${shape}`, numbers }, limit, read, count)[0];
  }

  #describe(
    rule: LogRule,
    { line, around }: Candidate,
    groups: Record<string, string>,
    isNewShape: boolean,
  ): LogObservation | undefined {
    const { file } = this;
    const before = around("before", rule.context?.before ?? 0);
    const after = around("after", rule.context?.after ?? 0);
    const described = describeMatch(rule, { file, line, groups, before, after });
    if (!described) return undefined;
    const { finding, role } = described;
    const key = this.#keyOf(rule, role, finding, line);
    const { id, followsAnyExit, isIndirect, isException, hasNoEffects, marks } = rule;
    const traceback = placeOfTraceback(line, (count) => around("before", count));
    const stamp = { time: line.time, clock: line.clock, uptime: line.uptime };
    const place = { file, line: line.number, start: traceback?.chainStart || undefined, stamp };
    const traits = { rule: id, followsAnyExit, isIndirect, isException, hasNoEffects, marks };
    const fresh = { ...described, ...traits, ...place, count: 0, reporters: new Map() };
    const observation = this.observations.get(key) ?? this.#keep(rule, key, fresh);
    // Logs that were joined end to end are not in time order.
    if (compareTimes(line, observation.stamp, true) < 0) Object.assign(observation, { finding, ...place });
    else if (isNewShape && observation.count > 0 && observation.finding.evidence.length < MAX_WORDINGS) {
      observation.finding = mergeFindings(observation.finding, finding);
    }
    observation.last = { line: line.number, stamp, traceback };
    if (observation.failure && described.failure?.isFatal) observation.failure = described.failure;
    this.#countReport(observation, finding.process, finding.time);
    return observation;
  }

  #countReport(observation: LogObservation, process: Process | undefined, time: string | undefined): void {
    observation.count++;
    if (!process || Object.keys(process).length === 0 || observation.reporters.size === MAX_REPORTERS) return;
    const key = processKey(process);
    if (observation.reporters.has(key)) return;
    observation.reporters.set(key, { process, time });
    this.reporters++;
  }

  #keyOf(rule: LogRule, role: RuleRole, { signature, process }: Finding, line: LogLine): string {
    // A detail belongs to the finding nearest to it, so two alike are still two.
    if (role === "detail") return `${rule.id} ${line.number}`;
    if (process?.deviceId === undefined) return `${role} ${signature}`;
    const error = `${role} ${signature} ${process.host}`;
    const latest = this.#occasions.get(error);
    const since = timeBetween(line, this.observations.get(latest ?? "")?.last?.stamp ?? {});
    const key = latest === undefined || since > SAME_FAULT_MS ? `${error} ${line.number}` : latest;
    if (this.#occasions.size < MAX_REPORTERS) this.#occasions.set(error, key);
    return key;
  }

  /** Past a rule's limit, one observation that is never reported stands for all further ones. */
  #keep(rule: LogRule, key: string, observation: LogObservation): Kept {
    const kept = this.#ofRule.get(rule) ?? [];
    this.#ofRule.set(rule, kept);
    // What ended a job is read, however many errors it had lived through.
    if (kept.length < MAX_OBSERVATIONS_OF_RULE || this.#tail) {
      kept.push(observation);
      this.observations.set(key, observation);
      return observation;
    }
    if (observation.role === "cause") {
      this.notes.add(
        `${this.file} has over ${MAX_OBSERVATIONS_OF_RULE} different errors of one kind; the first were read.`,
      );
    } else if (!COUNTED_TO_THE_END.includes(rule.role)) this.exhausted.add(rule);
    if (kept.length === MAX_OBSERVATIONS_OF_RULE) kept.push({ ...observation, isUnreported: true });
    return kept.at(-1) ?? observation;
  }
}

function gistOf(line: LogLine, { 0: matched, index }: RegExpExecArray): string {
  return `${wasSurvived(line)} ${line.text.slice(Math.max(0, index - GIST_LEAD_IN), index)}${matched}`;
}
