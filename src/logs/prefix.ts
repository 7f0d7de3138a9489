/** Takes off what launchers, containers and journals put before a line, and keeps what it says of the process. */
import type { ByteSource } from "../formats/bytes.js";
import { linesOf, withoutColour } from "../formats/text/lines.js";
import type { Process } from "../model/common.js";
import { processFrom } from "./process.js";
import { type Unwrapped, unwrap } from "./records.js";
import type { LogLine } from "./rule.js";
import { timeIn } from "./time.js";

const ISO_TIME = String.raw`\d{4}-\d\d-\d\dT[\d:.,]+(?:Z|[-+]\d\d:?\d\d)?`;
const JOURNAL_SENDER = String.raw`(?<host>[\w.-]+) [\w./@()-]+(?:\[(?<pid>\d+)\])?: ?`;

/** Prefixes nest, so these are tried again and again. An inner one's fields override an outer one's. */
const PREFIXES = [
  // torch.distributed, and torchrun --tee, whose number is only the rank on that host
  /^\[rank(?<rank>\d+)\]: ?/,
  /^\[(?:default|trainer|worker)(?<localRank>\d+)\]: ?/,
  // Open MPI --timestamp-output and --tag-output, and MPICH -prepend-rank
  /^[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? [\d:]{8} \d{4}(?=\[\S+\]<std)/,
  /^\[[\w@.-]+,(?<rank>\d+)\](?:\[(?<host>[\w.-]+):(?<pid>\d+)\])?<std(?:out|err)>: ?/,
  /^\[(?<rank>\d{1,5})\] (?!\[20\d\d-[\d: -]+\] torch\.distributed|NCCL )(?=\S)/,
  // torch_npu, whose number in that place is the process's
  /^\[(?<pid>\d{1,7})\] \[20\d\d-[\d: -]+\] /,
  // vLLM's workers. Beside a PP or DP number, the TP number is no rank of the whole job.
  /^\((?:VllmWorker rank=|Worker_TP|VllmWorker TP)(?<rank>\d+)(?:_EP\d+)? pid=(?<pid>\d+)\) ?/,
  // Ray and vLLM
  /^\([^()]{0,80}?\bpid=(?<pid>\d+)(?:, ip=(?<host>[\w.:-]+))?\) ?/,
  /^(?:(?<remark>DEBUG|INFO|WARNING)|(?<error>ERROR|CRITICAL)) \d\d-\d\d [\d:.]+ \[?[\w./-]+:\d+\] ?/,
  // SGLang
  /^\[\d{4}-\d\d-\d\d [\d:.]+ TP(?<rank>\d+)(?: EP\d+)?\] /,
  /^\[\d{4}-\d\d-\d\d [\d:.]+(?: [A-Z_]+\d+)*\] /,
  // NCCL and RCCL
  /^(?:\[[\d :.-]+\] )?(?<host>[\w.-]+):(?<pid>\d+):\d+ \[(?<device>\d+)\] /,
  // journald and syslog, whose month is in the machine's language
  new RegExp(String.raw`^\d{0,2}\p{L}{1,5}\.? +\d\d? [\d:.]{8,} ${JOURNAL_SENDER}`, "u"),
  new RegExp(String.raw`^${ISO_TIME} (?!std(?:out|err) )(?=\S+ (?:kernel|\S+\[\d+\]): )${JOURNAL_SENDER}`),
  // Kubernetes' CRI files, --timestamps, CI services, kubectl --prefix and Docker Compose
  new RegExp(`^${ISO_TIME} (?:std(?:out|err) [FP] |- )?`),
  // `gh run view --log`, and the commands of GitHub's and Azure's runners
  new RegExp(String.raw`^[^\t]{1,200}\t[^\t]{1,200}\t\ufeff?${ISO_TIME} `),
  /^##\[error\]/,
  // Docker Desktop, and wrappers that stamp each line of a child's output
  /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:[.,]\d+)? (?:- |(?![|]))/,
  new RegExp(String.raw`^\[${ISO_TIME}\] `),
  /^\[pod\/(?<host>[\w.-]+)\/[\w.-]+\] /,
  /^[a-zA-Z][\w.-]{1,60} +\| /,
  // dmesg, with and without -T
  /^(?:<\d>)?\[ *(?<uptime>\d+\.\d{6})\](?:\[ *[TC]\d+\])? /,
  /^\[[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? [\d:]{8} \d{4}\] /,
  // pdsh, as DeepSpeed uses it: only what can be nothing but a host
  /^(?<host>\d+\.\d+\.\d+\.\d+|[a-z][\w.-]*(?=: \[rank\d)|(?:[a-z][\w-]{0,50}-)?(?:node|worker|gpu|host)[\w-]*\d): /,
  // srun --label
  /^ {0,4}(?<rank>\d{1,5}):(?: |$)/,
  // a Markdown quote, and the frame of a terminal's pane
  /^[>│] /,
];
const MAX_NESTING = 8;

/** Where another process began to write before this one had ended its line. */
const INTERRUPTION = /(?<=[^\s:])(?=\[rank\d+\]:|\([\w.-]+ pid=\d+[,)])/;

/** One line of a file as the messages that it holds: one as a rule, more in a record or when writers collide. */
export function parseLine(raw: string, number: number): LogLine[] {
  const record = unwrap(raw);
  const texts = record ? record.text.split(/\r\n?|\n/) : [raw];
  return texts
    .flatMap((text) => messagesIn(withoutColour(text)))
    .map((text) => ({ number, ...withoutPrefix({ groups: {}, ...record, text }) }));
}

function messagesIn(text: string): string[] {
  const mayHoldTwo =
    text.includes("[rank", 1) ||
    text.indexOf(" pid=") !== text.lastIndexOf(" pid=") ||
    (!text.startsWith("(") && text.includes(" pid="));
  return mayHoldTwo ? text.split(INTERRUPTION) : [text];
}

/** Streams a whole log as the rules see it. */
export function* logLinesOf(source: ByteSource, maxLength?: number): Generator<LogLine> {
  for (const { number, text } of linesOf(source, maxLength)) yield* parseLine(text, number);
}

function withoutPrefix({ text: whole, stamp, groups: outer }: Unwrapped): Omit<LogLine, "number"> {
  const groups = { ...outer };
  let text = whole;
  for (let depth = 0; depth < MAX_NESTING; depth++) {
    const match = firstPrefix(text);
    if (!match) break;
    for (const name in match.groups) groups[name] = match.groups[name] ?? groups[name];
    text = text.slice(match[0].length);
  }
  groups.rank ??= groups.localRank;
  const process: Process | undefined = processFrom(groups);
  return {
    text,
    ...(process && { process }),
    ...(groups.remark && { isRemark: true }),
    ...(groups.error && { isError: true }),
    ...(groups.uptime && { uptime: Number(groups.uptime) }),
    ...timeIn(stamp ?? whole),
  };
}

function firstPrefix(text: string): RegExpExecArray | undefined {
  for (const prefix of PREFIXES) {
    const match = prefix.exec(text);
    if (match) return match;
  }
  return undefined;
}
