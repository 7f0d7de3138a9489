/** Turns a rule's match into a finding. */
import { newFinding, signatureOf } from "../model/finding.js";
import type { Evidence, Finding } from "../model/report.js";
import { baseName } from "../util/paths.js";
import type { LogObservation } from "./observation.js";
import { processFrom } from "./process.js";
import type { LogLine, LogMatch, LogRule } from "./rule.js";

const MAX_EVIDENCE_LENGTH = 1000;
const NUMBER = /0x[0-9a-f]+|\d+(?:\.\d+)?(?: ?[KMGT]i?B| bytes)?/gi;

/** A line as evidence, for rules that quote more than the one that matched. */
export function evidenceOf(file: string, line: LogLine): Evidence {
  const text = line.text.trim();
  const half = MAX_EVIDENCE_LENGTH / 2;
  const shown = text.length > MAX_EVIDENCE_LENGTH ? `${text.slice(0, half)} … ${text.slice(-half)}` : text;
  return { file, line: line.number, text: shown };
}

/** Splits a message into what stays from run to run, and its numbers and addresses. Folders are dropped. */
export function shapeOf(text: string): { shape: string; numbers: string[] } {
  const bare = text.replace(/(?<![^\s`'"(])\/\S*\//g, "");
  return { shape: bare.replace(NUMBER, "#"), numbers: bare.match(NUMBER) ?? [] };
}

type Described = Pick<LogObservation, "finding" | "role" | "rankState" | "precedence" | "failure">;

export function describeMatch(rule: LogRule, match: LogMatch): Described | undefined {
  const description = rule.describe ? rule.describe(match) : {};
  if (!description) return undefined;
  const {
    role = rule.role,
    rankState = rule.rankState,
    failure = rule.failure,
    precedence,
    ...rest
  } = definedIn(description);
  const { process: described = {}, ...fields } = rest;
  const { groups, line, file } = match;
  const fill = (template: string) =>
    template.replace(/\{(\w+)\}/g, (all, name) => (name in groups ? (groups[name] ?? "") : all));
  const process = { ...line.process, ...processFrom(groups), ...definedIn(described) };
  const finding = newFinding({
    category: rule.category,
    vendor: rule.vendor,
    summary: fill(rule.summary),
    signature: "",
    basis: "log",
    ...(line.time && { time: line.time }),
    ...(groups.kernel && { kernel: { name: groups.kernel } }),
    evidence: [evidenceOf(file, line)],
    advice: rule.advice.map(fill),
    ...fields,
    ...(Object.keys(process).length > 0 && { process }),
  });
  finding.signature ||= defaultSignature(rule, finding);
  return { finding, role, rankState, failure, precedence: precedence ?? rule.precedence ?? 0 };
}

function defaultSignature(rule: LogRule, { category, kernel, stack, summary }: Finding): string {
  const [frame] = stack ?? [];
  const file = frame?.file && baseName(frame.file);
  return signatureOf(rule.id, category, kernel?.name, file, frame?.line, shapeOf(summary).shape);
}

function definedIn<T extends object>(fields: T): Partial<T> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<T>;
}
