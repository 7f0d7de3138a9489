/**
 * A framework reports a failed call as a block: the call and its code, the process, CANN's coded message, and that
 * message's own trace. A rule matches one line of it, and the rest is its evidence.
 */
import { evidenceOf } from "../../../logs/describe.js";
import { processFrom } from "../../../logs/process.js";
import type { Description, LogLine, LogMatch, LogRule } from "../../../logs/rule.js";
import { tracebackIn } from "../../../logs/traceback.js";
import { messagesAt } from "../dump/plog/message.js";

const CALL =
  /(?:NPU|HCCL) function error|call aclnn\w+ failed|ACL stream synchronize failed|(?:NPU|CANN) error|RuntimeError: |\) failed: \d{6}/;
const PROCESS = /\(PID:(?<pid>\d+), Device:(?<device>-?\d+), RankID:(?<rank>-?\d+)\)/;
const CODED = /\bE[A-Z\d]\d{4}\b|^\[Error\]/;
const TRACE = /\[FUNC:|^\s{4,}\S|Load dynamic library|working operator name/;
const FILLER =
  /Inner Error!?\s*$|Trace[Bb]ack \(most|Rectify the fault|^\s*(?:Solution|Possible Cause)|report error module_type|^\s*File "|^\W*$/;
const OPERATOR = /call (aclnn\w+) failed|(aclnn\w+?)GetWorkspaceSize failed|working operator name is (\w+)/;
const MAX_TRACE_LINES = 6;

function blockOf({ line, before, after }: LogMatch): LogLine[] {
  const start = CALL.test(line.text)
    ? -1
    : before.findLastIndex(({ text }, at) => at >= before.length - 12 && CALL.test(text));
  const isOwn = ({ text }: LogLine) => PROCESS.test(text) || CODED.test(text) || TRACE.test(text) || FILLER.test(text);
  const end = after.findIndex((next) => !isOwn(next) || CALL.test(next.text) || next.text.startsWith("Traceback"));
  const lead = start < 0 ? [] : before.slice(start).filter((earlier, at) => at === 0 || isOwn(earlier));
  return [...lead, line, ...after.slice(0, end < 0 ? undefined : end)];
}

export function describeBlock(match: LogMatch, namesOperator = false): Description {
  const { file, line, before, after } = match;
  const block = blockOf(match);
  const told = block.filter((each) => each !== line && !FILLER.test(each.text));
  const quoted = [
    line,
    ...told.slice(
      0,
      MAX_TRACE_LINES +
        Math.max(
          0,
          told.findLastIndex(({ number }) => number < line.number),
        ),
    ),
  ];
  const [first] = block;
  const stack = tracebackIn(first === line ? before : before.slice(0, before.indexOf(first as LogLine)));
  const process = processFrom(block.map(({ text }) => PROCESS.exec(text)?.groups).find(Boolean) ?? {});
  const operator =
    namesOperator && [...block, ...after].map(({ text }) => OPERATOR.exec(text)?.slice(1).find(Boolean)).find(Boolean);
  return {
    evidence: quoted.map((each) =>
      evidenceOf(file, {
        ...each,
        text: messagesAt(each)
          .map(({ text }) => text)
          .join(" "),
      }),
    ),
    process: { pid: messagesAt(line)[0]?.pid, ...process, ...(stack.length > 0 && { stack }) },
    kernel: operator && !match.groups.kernel ? { name: operator } : undefined,
  };
}

export type BlockRuleFields = Pick<LogRule, "id" | "category" | "triggers" | "summary" | "advice" | "source"> &
  Partial<LogRule> & {
    /** The operator was refused before it ran, so the one that the block names is the one at fault. */
    namesOperator?: boolean;
  };

/** Below ERROR, CANN logs the failures that it expects and handles. */
const HANDLED = /\[(?:DEBUG|INFO|WARNING|EVENT)\] [A-Z_]+\(\d/;

/** By default a symptom that outranks a bare return code, so that a block with several messages gives one finding. */
export function blockRule({ namesOperator, describe, ...fields }: BlockRuleFields): LogRule {
  return {
    vendor: "ascend",
    role: "symptom",
    precedence: 1,
    pattern: /./,
    context: { before: 120, after: 24 },
    ...fields,
    describe(match) {
      const own = HANDLED.test(match.line.text) ? undefined : describe ? describe(match) : {};
      return own && { ...describeBlock(match, namesOperator), ...own };
    },
  };
}

/** A message code, as in "EL0004: …", "EL0004[PID…" and "Memory_Allocation_Failure(EL0004): …". */
export function coded(...codes: string[]): string[] {
  return codes.flatMap((code) => [`${code}:`, `${code})`, `${code}[`]);
}
