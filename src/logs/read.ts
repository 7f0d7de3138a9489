/** Runs the rules over one log, and folds the lines that repeat. */
import type { ByteSource } from "../formats/bytes.js";
import type { Process } from "../model/common.js";
import { describeMatch, shapeOf } from "./describe.js";
import { mergeFindings } from "./merge.js";
import type { Sighting } from "./observation.js";
import { processFrom, processKey } from "./process.js";
import { isOnlyMentioned, wasSurvived } from "./quote.js";
import type { LogLine, LogRule, RuleRole } from "./rule.js";
import type { Candidate, Scanner } from "./scan.js";

/** When several rules match a line, the one whose role comes first here has it. */
const ROLES: RuleRole[] = ["cause", "symptom", "aftermath", "warning", "noise", "ordinary"];
/** After this many lines that differ only in their numbers, more of them are counted without being described. */
const MAX_DESCRIBED_REPEATS = 256;
/** The same, in lines of context, for a rule that asks for many. */
const MAX_DESCRIBED_CONTEXT = 1 << 15;
/** A server may repeat an error with each request's name. After this many, only the error's own words are compared. */
const MAX_DESCRIBED_WORDINGS = 256;
/** Enough of what stands before those words to tell whose error it is. */
const GIST_LEAD_IN = 20;
/** Wrappers repeat an error in their own words, and a few of those are worth quoting. */
const MAX_WORDINGS = 4;
const MAX_SIGHTINGS_OF_RULE = 200;
/** Past that limit, only these rules go on counting the errors that they have. */
const COUNTED_TO_THE_END: RuleRole[] = ["cause", "symptom", "aftermath"];
const MAX_WITNESSES = 1 << 17;
const MAX_SHAPES = 10_000;

export interface LogReading {
  /** In file order. */
  sightings: Sighting[];
  notes: string[];
}

export function readLog(source: ByteSource, scanner: Scanner, onProgress?: (text: string) => void): LogReading {
  const tally = new Tally(source.name);
  scanner.scan(source, {
    onCandidate: (candidate) => tally.add(candidate),
    spent: tally.spent,
    onNote: (text) => tally.notes.add(text),
    onProgress,
  });
  return { sightings: [...tally.sightings.values()], notes: [...tally.notes] };
}

class Tally {
  readonly sightings = new Map<string, Sighting>();
  readonly notes = new Set<string>();
  readonly spent = new Set<LogRule>();
  readonly #shapes = new Map<string, { repeats: number; last?: Sighting }>();
  /** How many new wordings of each rule's errors turned out to be nothing new. */
  readonly #wordings = new Map<LogRule, number>();
  readonly #ofRule = new Map<LogRule, number>();

  constructor(readonly file: string) {}

  add(candidate: Candidate): Sighting | undefined {
    const { text } = candidate.line;
    const isStated = (word: string) => text.includes(word) && !isOnlyMentioned(text, text.indexOf(word));
    const rules = candidate.rules.filter(({ triggers }) => triggers.some(isStated));
    for (const rule of rules) if (rule.role === "detail") this.#apply(rule, candidate);
    const contenders = rules.filter(({ role }) => role !== "detail");
    contenders.sort(
      (a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role) || (b.precedence ?? 0) - (a.precedence ?? 0),
    );
    for (const rule of contenders) {
      const sighting = this.#apply(rule, candidate);
      if (sighting) return sighting;
    }
    return undefined;
  }

  /** Undefined if the rule does not take the line. */
  #apply(rule: LogRule, candidate: Candidate): Sighting | undefined {
    const match = rule.pattern.exec(candidate.line.text);
    if (!match) return undefined;
    const groups = { ...match.groups };
    const wordings = this.#wordings.get(rule) ?? 0;
    const { line } = candidate;
    const shape = this.#shapeOf(rule, wordings > MAX_DESCRIBED_WORDINGS ? gistOf(line, match) : line.text);
    const { before = 0, after = 0 } = rule.context ?? {};
    if (++shape.repeats <= Math.min(MAX_DESCRIBED_REPEATS, MAX_DESCRIBED_CONTEXT / (before + after))) {
      shape.last = this.#describe(rule, candidate, groups, shape.repeats === 1);
      if (shape.repeats === 1 && shape.last?.count !== 1) this.#wordings.set(rule, wordings + 1);
    } else if (shape.last) {
      witness(shape.last, { ...line.process, ...processFrom(groups) }, line.time);
    }
    return shape.last;
  }

  #shapeOf(rule: LogRule, text: string): { repeats: number; last?: Sighting } {
    const key = `${rule.id} ${shapeOf(text)}`;
    const shape = this.#shapes.get(key) ?? { repeats: 0 };
    if (this.#shapes.size === MAX_SHAPES) this.#shapes.clear();
    this.#shapes.set(key, shape);
    return shape;
  }

  #describe(
    rule: LogRule,
    { line, around }: Candidate,
    groups: Record<string, string>,
    isNewShape: boolean,
  ): Sighting | undefined {
    const { file } = this;
    const before = around("before", rule.context?.before ?? 0);
    const after = around("after", rule.context?.after ?? 0);
    const described = describeMatch(rule, { file, line, groups, before, after });
    if (!described) return undefined;
    const { finding, role, rankState } = described;
    // A detail belongs to the finding nearest to it, so two alike are still two.
    const key = role === "detail" ? `${rule.id} ${line.number}` : `${role} ${finding.signature}`;
    const { id, precedence = 0, followsAnyExit, isSecondHand } = rule;
    const place = { file, line: line.number, clock: line.clock };
    const kind = { role, precedence, rule: id, rankState, followsAnyExit, isSecondHand };
    const fresh = { finding, ...kind, ...place, count: 0, witnesses: new Map() };
    const sighting = this.sightings.get(key) ?? this.#keep(rule, key, fresh);
    // Logs that were joined end to end are not in time order.
    if (line.clock && sighting.clock && line.clock < sighting.clock) Object.assign(sighting, { finding, ...place });
    else if (isNewShape && sighting.count > 0 && sighting.finding.evidence.length < MAX_WORDINGS) {
      sighting.finding = mergeFindings(sighting.finding, finding);
    }
    witness(sighting, finding.process, finding.time);
    return sighting;
  }

  #keep(rule: LogRule, key: string, sighting: Sighting): Sighting {
    const kept = this.#ofRule.get(rule) ?? 0;
    this.#ofRule.set(rule, kept + 1);
    if (kept < MAX_SIGHTINGS_OF_RULE) this.sightings.set(key, sighting);
    else if (sighting.role === "cause") {
      this.notes.add(
        `${this.file} has over ${MAX_SIGHTINGS_OF_RULE} different errors of one kind; the first were read.`,
      );
    } else if (!COUNTED_TO_THE_END.includes(rule.role)) this.spent.add(rule);
    return sighting;
  }
}

function gistOf(line: LogLine, { 0: matched, index }: RegExpExecArray): string {
  return `${wasSurvived(line)} ${line.text.slice(Math.max(0, index - GIST_LEAD_IN), index)}${matched}`;
}

function witness(sighting: Sighting, process: Process | undefined, time: string | undefined): void {
  sighting.count++;
  if (!process || Object.keys(process).length === 0 || sighting.witnesses.size === MAX_WITNESSES) return;
  const key = processKey(process);
  if (!sighting.witnesses.has(key)) sighting.witnesses.set(key, { process, time });
}
