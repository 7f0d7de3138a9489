import type { ByteSource } from "../../../../formats/bytes.js";
import type { LogLine, LogRule } from "../../../../logs/rule.js";
import { Scanner } from "../../../../logs/scan.js";
import type { AiCoreFault } from "../fault.js";
import { DETAIL_TRIGGERS, FaultLog, PROOF_TRIGGERS } from "./fault-log.js";
import { mergeFaults } from "./merge.js";
import { MAX_WRAPPED_LINES, messagesAt } from "./message.js";

const TRIGGERS = [...PROOF_TRIGGERS, ...DETAIL_TRIGGERS];
/** Only its triggers are used. */
const EVERY_LINE: LogRule = {
  id: "ascend/lines",
  vendor: "ascend",
  category: "trap",
  role: "detail",
  triggers: TRIGGERS,
  pattern: /^/,
  summary: "",
  advice: [],
  source: "",
};

/** The AI Core errors in whole logs. Only the lines that matter are decoded, so a log may be of any size. */
export function faultsInLogs(sources: ByteSource[]): AiCoreFault[] {
  const scanner = new Scanner([EVERY_LINE]);
  const logs = sources.map((source) => {
    const log = new FaultLog(source.name);
    scanner.scan(source, {
      onCandidate({ line, around }) {
        for (const message of messagesAt(line, () => around("after", MAX_WRAPPED_LINES))) log.add(message);
      },
    });
    return log;
  });
  return mergeFaults(logs.flatMap(({ faults }) => faults));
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
