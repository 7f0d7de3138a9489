/** PyTorch's process groups, which say the same on every vendor. */
import { groupsIn, isSourceCode, quote } from "../../../logs/quote.js";
import { type Description, type LogMatch, type LogRule, rulesWith } from "../../../logs/rule.js";
import { raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";
import { factsOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";

const C10D = "pytorch/pytorch, torch/csrc/distributed/c10d";
const FIND_THE_WAITED_FOR =
  "A rank that times out is waiting for another. Look in the other ranks' logs for one that crashed, is slow, or took another branch.";
const FIND_THE_ABSENT_RANK = [
  FIND_THE_WAITED_FOR,
  "To name that rank, run with TORCH_FR_BUFFER_SIZE=2000 and TORCH_NCCL_DUMP_ON_TIMEOUT=1, and give the dumps to `faultscene explain`.",
];
export const FIND_THE_DEAD_PEER =
  "A connection closes when the process at its other end dies. Give `faultscene explain` the logs of all ranks; if none failed first, check the network.";

const WAITING = {
  vendor: "none",
  category: "hang",
  role: "aftermath",
  advice: FIND_THE_ABSENT_RANK,
  source: C10D,
} satisfies Partial<LogRule>;
const UNREACHABLE = {
  vendor: "none",
  category: "communication",
  role: "aftermath",
  source: C10D,
} satisfies Partial<LogRule>;

export const waitingRules = rulesWith(WAITING, [
  {
    id: "jobs/watchdog-timeout",
    triggers: ["collective operation timeout"],
    pattern: /collective operation timeout/,
    summary: "a collective timed out",
    context: { after: 2 },
    describe: describeTimeout,
  },
  {
    id: "jobs/gloo-timeout",
    triggers: ["Timed out waiting "],
    pattern: /Timed out waiting (?<limit>\d+)ms for (?:send|recv) operation/,
    summary: "a Gloo collective timed out after {limit} ms",
    advice: [
      FIND_THE_WAITED_FOR,
      "To name that rank, put `torch.distributed.monitored_barrier()` before the collective.",
    ],
    context: { before: TRACEBACK_LINES },
    describe: ({ before }) => raisedAt(before),
  },
  {
    id: "jobs/monitored-barrier",
    precedence: 1,
    triggers: ["failed to pass monitoredBarrier"],
    pattern: /Ranks? (?<absent>[\d, ]+) failed to pass monitoredBarrier/,
    summary: "rank {absent} did not reach a barrier in time",
    advice: ["See what that rank was doing: its log, or `py-spy dump` while it runs."],
  },
  {
    id: "jobs/collective-mismatch",
    role: "cause",
    triggers: ["Detected mismatch between collectives"],
    summary: "ranks called different collectives, or one collective with different shapes",
    advice: [
      "Make every rank call the same collectives in the same order; look for a branch that depends on the rank's data.",
    ],
  },
  {
    id: "jobs/watchdog-stuck",
    precedence: -1,
    triggers: [
      "watchdog got stuck for",
      "Heartbeat monitor timed out",
      "Timeout at NCCL work",
      "Exception (either an error or timeout)",
      "failure detected by watchdog",
      "successfully reached monitoredBarrier, but",
    ],
    summary: "a process group's watchdog gave up",
  },
  {
    // Every rank says this, the one that the others wait for too.
    id: "jobs/dump-signal",
    precedence: -2,
    isIndirect: true,
    triggers: ["Received a dump signal", "Observed flight recorder dump signal"],
    summary: "a collective timed out on some rank, which asked all to dump their flight recorders",
  },
  {
    id: "jobs/taken-down",
    precedence: -3,
    triggers: ["operations have failed or timed out"],
    summary: "a collective failed or timed out, and the watchdog ended the process",
  },
  {
    id: "jobs/horovod-stall",
    role: "warning",
    triggers: ["waiting for remainder of ranks"],
    summary: "some of Horovod's ranks never submitted a tensor that the others wait for",
    advice: ["The lines after it name the missing ranks. Look in their logs for a crash or another branch."],
    source: "horovod/horovod, common/stall_inspector.cc",
  },
]);

export const unreachableRules = rulesWith(UNREACHABLE, [
  {
    id: "jobs/peer-gone",
    followsAnyExit: true,
    triggers: [
      "Connection closed by peer",
      "Connection reset by peer",
      "Connection was likely closed",
      "Broken pipe",
      "Socket closed",
    ],
    pattern:
      /(?:gloo|c10d|TCPStore|Dist\w+Error|NCCL|pair\.cc).*(?:Connection (?:closed|reset) by peer|was likely closed|Broken pipe|Socket closed)/i,
    summary: "a peer closed its connection",
    advice: [FIND_THE_DEAD_PEER],
    // The store is asked all the time, and is gone as soon as its host's rank exits, well or badly.
    describe: ({ line }) => (/\[W\d* |should dump/.test(line.text) ? { role: "noise" } : {}),
  },
  {
    id: "jobs/port-taken",
    role: "cause",
    triggers: ["server socket has failed to listen on any"],
    pattern: /Error: The server socket has failed to listen/,
    summary: "the rendezvous could not listen on its port",
    advice: [
      "Another job, or what is left of the last one, may hold the port: end it, or choose another `--master-port`.",
    ],
  },
  {
    id: "jobs/rendezvous",
    triggers: [
      "client socket has",
      "waiting for clients",
      "Socket Timeout",
      "wait timeout after",
      "Rendezvous",
      "connectFullMesh failed",
      "Timed out initializing process group",
      "store->get(",
      "connect() timed out. Original",
      "Unable to find address for",
    ],
    pattern:
      /client socket has (?:timed out after|failed to connect to any)|seconds waiting for clients|Error: (?:Socket Timeout|wait timeout after)|\.Rendezvous(?:Timeout|Connection)Error(?::|$)|connectFullMesh failed|Timed out initializing process group|store->get\(.*got error|connect\(\) timed out|gloo.*Unable to find address for/,
    summary: "the ranks could not all meet",
    advice: [
      "Check that every rank started, with the same MASTER_ADDR, MASTER_PORT and world size, and that each host can reach that port.",
    ],
    describe: ({ line }) => (isSourceCode(line.text) ? undefined : {}),
  },
  {
    id: "jobs/backend-error",
    precedence: -2,
    triggers: ["torch.distributed.Dist", "communicator was aborted"],
    pattern: /torch\.distributed\.Dist(?:Backend|Network|Store)Error: |communicator was aborted/,
    summary: "a process group failed",
    advice: [FIND_THE_DEAD_PEER],
  },
  {
    id: "jobs/models-differ",
    precedence: -1,
    triggers: ["DDP expects same model across all ranks"],
    pattern: /Error: DDP expects same model/,
    summary: "the ranks did not agree on the model's parameters",
    advice: [
      "A count of 0, or a wild one, means that the collective itself failed: look for a rank that crashed or came late. Otherwise build the same model on every rank.",
    ],
  },
]);

function describeTimeout(match: LogMatch): Description {
  const { line, after } = match;
  // A terminal may have wrapped the line anywhere, even inside a word.
  const end = after.findIndex(({ text }) => text.includes("timing out")) + 1;
  const rest = line.text.includes("timing out") ? [] : after.slice(0, end);
  const whole = [{ ...line, text: [line, ...rest].map(({ text }) => text).join("") }];
  const field = (pattern: RegExp) => groupsIn(whole, pattern).value;
  const operation = field(/OpType=(?<value>\w+)/);
  const sequence = field(/SeqNum=(?<value>\d+)/);
  const limit = field(/Timeout\(ms\)=(?<value>\d+)/);
  // In any group but the default one, the message has the rank within that group.
  const rank = line.process?.rank ?? Number(field(/\[Rank (?<value>\d{1,9})\]/));
  return {
    summary: `${operation ? `collective ${operation}` : "a collective"}${sequence ? ` (SeqNum=${sequence})` : ""} timed out${limit ? ` after ${limit} ms` : ""}`,
    signature: signatureOf("collective-timeout", operation),
    process: Number.isNaN(rank) ? undefined : { rank },
    evidence: quote({ ...match, line: whole[0] ?? line }),
    facts: factsOf({ elements: field(/NumelIn=(?<value>\d+)/) }, "symbols"),
  };
}
