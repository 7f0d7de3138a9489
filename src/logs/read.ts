/** Runs the rules over one log, and folds the lines that repeat. */
import type { ByteSource } from "../formats/bytes.js";
import type { Process } from "../model/common.js";
import { InputError, PartError } from "../util/errors.js";
import { describeMatch, shapeOf } from "./describe.js";
import { mergeFindings } from "./merge.js";
import type { LogObservation } from "./observation.js";
import { processFrom, processKey } from "./process.js";
import { isOnlyMentioned, wasSurvived } from "./quote.js";
import { Repeats } from "./repeats.js";
import type { LogLine, LogRule, RuleRole } from "./rule.js";
import type { Candidate, ScanListener, Scanner } from "./scan.js";
import { compareTimes } from "./time.js";
import { placeOfTraceback } from "./traceback.js";

/** When several rules match a line, the one whose role comes first here takes it. */
const ROLES: RuleRole[] = ["cause", "symptom", "aftermath", "warning", "noise", "ordinary"];
/** After this many lines that differ only in their numbers, repeats are counted without being described. */
const MAX_DESCRIBED_REPEATS = 256;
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
  const { observations, notes, failures } = tally;
  try {
    scanner.scan(source, tally, onProgress);
  } catch (error) {
    failures.set("", error instanceof InputError ? error : new PartError(`the scan of ${source.name}`, error));
  }
  return { observations: [...observations.values()], notes: [...notes], failures: [...failures.values()] };
}

class Tally implements ScanListener {
  readonly observations = new Map<string, LogObservation>();
  readonly notes = new Set<string>();
  readonly failures = new Map<string, Error>();
  readonly exhausted = new Set<LogRule>();
  readonly #repeats = new Repeats<LogObservation>();
  /** How many new wordings of each rule's errors turned out to be nothing new. */
  readonly #wordings = new Map<LogRule, number>();
  readonly #ofRule = new Map<LogRule, LogObservation[]>();

  constructor(readonly file: string) {}

  onCandidate(candidate: Candidate): LogObservation | undefined {
    const { text } = candidate.line;
    const isStated = (word: string) => text.includes(word) && !isOnlyMentioned(text, text.indexOf(word));
    const rules = candidate.rules.filter(({ triggers }) => triggers.some(isStated));
    for (const rule of rules) if (rule.role === "detail") this.#apply(rule, candidate);
    const competing = rules.filter(({ role }) => role !== "detail");
    competing.sort(
      (a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role) || (b.precedence ?? 0) - (a.precedence ?? 0),
    );
    for (const rule of competing) {
      const observation = this.#apply(rule, candidate);
      if (observation) return observation;
    }
    return undefined;
  }

  /** Undefined if the rule does not take the line. */
  #apply(rule: LogRule, candidate: Candidate): LogObservation | undefined {
    const match = rule.pattern.exec(candidate.line.text);
    if (!match) return undefined;
    const groups = { ...match.groups };
    const wordings = this.#wordings.get(rule) ?? 0;
    const { line } = candidate;
    const { shape, numbers } = shapeOf(wordings > MAX_DESCRIBED_WORDINGS ? gistOf(line, match) : line.text);
    const { before = 0, after = 0 } = rule.context ?? {};
    const limit = Math.min(MAX_DESCRIBED_REPEATS, MAX_DESCRIBED_CONTEXT / (before + after));
    const read = (isNewShape: boolean) => {
      try {
        const observation = this.#describe(rule, candidate, groups, isNewShape);
        if (isNewShape && observation?.count !== 1) this.#wordings.set(rule, wordings + 1);
        if (observation) return [observation];
      } catch (error) {
        const part = `the log rule ${rule.id}, at ${this.file}:${line.number},`;
        if (!this.failures.has(rule.id)) this.failures.set(rule.id, new PartError(part, error));
      }
      return [];
    };
    const count = (seen: LogObservation) => {
      seen.last = { ...seen.last, line: line.number };
      countReport(seen, { ...line.process, ...processFrom(groups) }, line.time);
    };
    return this.#repeats.handle({ shape: `${rule.id} ${shape}`, numbers }, limit, read, count)[0];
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
    // A detail belongs to the finding nearest to it, so two alike are still two.
    const key = role === "detail" ? `${rule.id} ${line.number}` : `${role} ${finding.signature}`;
    const { id, followsAnyExit, isIndirect, isException } = rule;
    const place = { file, line: line.number, stamp: { time: line.time, clock: line.clock } };
    const fresh = {
      ...described,
      rule: id,
      followsAnyExit,
      isIndirect,
      isException,
      ...place,
      count: 0,
      reporters: new Map(),
    };
    const observation = this.observations.get(key) ?? this.#keep(rule, key, fresh);
    // Logs that were joined end to end are not in time order.
    if (compareTimes(line, observation.stamp, true) < 0) Object.assign(observation, { finding, ...place });
    else if (isNewShape && observation.count > 0 && observation.finding.evidence.length < MAX_WORDINGS) {
      observation.finding = mergeFindings(observation.finding, finding);
    }
    observation.last = { line: line.number, traceback: placeOfTraceback(line, (count) => around("before", count)) };
    countReport(observation, finding.process, finding.time);
    return observation;
  }

  /** Past a rule's limit, one observation that is never reported stands for all further ones. */
  #keep(rule: LogRule, key: string, observation: LogObservation): LogObservation {
    const kept = this.#ofRule.get(rule) ?? [];
    this.#ofRule.set(rule, kept);
    if (kept.length < MAX_OBSERVATIONS_OF_RULE) this.observations.set(key, observation);
    else if (observation.role === "cause") {
      this.notes.add(
        `${this.file} has over ${MAX_OBSERVATIONS_OF_RULE} different errors of one kind; the first were read.`,
      );
    } else if (!COUNTED_TO_THE_END.includes(rule.role)) this.exhausted.add(rule);
    if (kept.length <= MAX_OBSERVATIONS_OF_RULE) kept.push(observation);
    return kept.at(-1) ?? observation;
  }
}

function gistOf(line: LogLine, { 0: matched, index }: RegExpExecArray): string {
  return `${wasSurvived(line)} ${line.text.slice(Math.max(0, index - GIST_LEAD_IN), index)}${matched}`;
}

function countReport(observation: LogObservation, process: Process | undefined, time: string | undefined): void {
  observation.count++;
  if (!process || Object.keys(process).length === 0 || observation.reporters.size === MAX_REPORTERS) return;
  const key = processKey(process);
  if (!observation.reporters.has(key)) observation.reporters.set(key, { process, time });
}
