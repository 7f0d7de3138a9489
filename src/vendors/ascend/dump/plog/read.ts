import type { ByteSource } from "../../../../formats/bytes.js";
import type { LogLine } from "../../../../logs/rule.js";
import { type Candidate, Scanner } from "../../../../logs/scan.js";
import type { AiCoreFault } from "../fault.js";
import { DETAIL_TRIGGERS, FaultLog, PROOF_TRIGGERS } from "./fault-log.js";
import { mergeFaults } from "./merge.js";
import { MAX_WRAPPED_LINES, messagesAt } from "./message.js";

const TRIGGERS = [...PROOF_TRIGGERS, ...DETAIL_TRIGGERS];

/** Visits the lines that hold a trigger. Only those are decoded, so a log may be of any size. */
export function linesWith(
  triggers: string[],
  sources: ByteSource[],
  visit: (source: ByteSource, candidate: Candidate) => void,
): void {
  const kind = { id: "ascend/lines", vendor: "ascend", category: "trap", role: "detail" } as const;
  const scanner = new Scanner([{ ...kind, triggers, pattern: /^/, summary: "", advice: [], source: "" }]);
  for (const source of sources) scanner.scan(source, { onCandidate: (candidate) => void visit(source, candidate) });
}

/** The AI Core errors in whole logs. */
export function faultsInLogs(sources: ByteSource[]): AiCoreFault[] {
  const logs = new Map(sources.map((source) => [source, new FaultLog(source.name)]));
  linesWith(TRIGGERS, sources, (source, { line, around }) => {
    for (const message of messagesAt(line, () => around("after", MAX_WRAPPED_LINES))) logs.get(source)?.add(message);
  });
  return mergeFaults([...logs.values()].flatMap(({ faults }) => faults));
}

/** The same for a few lines that are already at hand. */
export function faultsInLines(lines: LogLine[], file: string): AiCoreFault[] {
  const log = new FaultLog(file);
  for (const [at, line] of lines.entries()) {
    if (!TRIGGERS.some((trigger) => line.text.includes(trigger))) continue;
    for (const message of messagesAt(line, () => lines.slice(at + 1, at + 1 + MAX_WRAPPED_LINES))) log.add(message);
  }
  return mergeFaults(log.faults);
}
