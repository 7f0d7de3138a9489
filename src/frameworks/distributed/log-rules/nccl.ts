/** NCCL's own messages. AMD's RCCL prints the same ones, so only the version banner names a vendor. */
import { quote } from "../../../logs/quote.js";
import { type Description, HARMLESS, type LogLine, type LogRule, rulesWith } from "../../../logs/rule.js";
import { factsOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import { FIND_THE_DEAD_PEER } from "./collectives.js";

const SEE_THE_REASON = "Run with NCCL_DEBUG=WARN: the first `NCCL WARN` line has the reason.";
const READ_THE_REASON = "The line after `Last error:` is NCCL's latest warning, and as a rule the reason.";
/** NCCL may have had no warning to give, and then a stack or another process's line follows. */
const SAYS_WHY = /^(?!Exception raised|Traceback|terminate called|frame #)[A-Za-z]/;
const NAME_THE_INTERFACE =
  "Name an interface that all hosts share in NCCL_SOCKET_IFNAME, and open the firewall between them.";
/** What NCCL warns of as it falls back to another way, in jobs that then run well. */
const FALLS_BACK =
  /libibverbs|libnccl-|rocprofiler|falling back|[Ii]gnor|Could not find real path|NET\/OFI|retrying|Missing "|non-fatal|GID table|client reregistration|port active/;
const NCCL = {
  vendor: "none",
  category: "communication",
  source: "NVIDIA/nccl, src/; NCCL User Guide, Troubleshooting",
} satisfies Partial<LogRule>;

/** A finding drops the advice to set a variable that its environment has. */
function debugLevelIn(lines: LogLine[], pattern = /NCCL (INFO|WARN) /): Description {
  const levels = lines.flatMap(({ text }) => pattern.exec(text)?.[1] ?? []);
  return levels.length > 0
    ? { environment: factsOf({ NCCL_DEBUG: levels.includes("INFO") ? "INFO" : "WARN or more" }) }
    : {};
}

export const ncclRules = rulesWith(NCCL, [
  {
    id: "jobs/nccl-shared-memory",
    role: "cause",
    triggers: ["/dev/shm/nccl-", "posix_fallocate failed"],
    pattern: /(?:[Ee]rror|failed).*\/dev\/shm\/nccl-|NCCL WARN .*posix_fallocate failed/,
    summary: "NCCL could not set up its shared memory in /dev/shm",
    advice: [
      "Give the container more of it: `--shm-size=1g` or `--ipc=host` in Docker, a memory `emptyDir` at /dev/shm in Kubernetes.",
    ],
  },
  {
    id: "jobs/nccl-duplicate-gpu",
    role: "cause",
    triggers: ["Duplicate GPU detected", "Multiple Ranks are using the same GPU"],
    summary: "two ranks of one communicator are on the same GPU",
    advice: [
      "Start no more ranks on a host than it has GPUs, and call `torch.cuda.set_device(local_rank)` before the first collective.",
    ],
  },
  {
    id: "jobs/nccl-no-interface",
    role: "cause",
    triggers: ["no socket interface found", "NET/Socket : no interface found"],
    summary: "NCCL found no network interface to use",
    advice: [NAME_THE_INTERFACE],
  },
  {
    id: "jobs/nccl-verbs",
    role: "cause",
    triggers: ["Call to ibv_"],
    pattern: /Call to (?<call>ibv_(?:reg|create|modify)\w+) failed(?!.*retrying)/,
    summary: "NCCL could not set up InfiniBand or RoCE: {call} failed",
    advice: [
      "Allow locked memory (`ulimit -l unlimited`), and check NCCL_IB_HCA and NCCL_IB_GID_INDEX against `ibstat`. NCCL_IB_DISABLE=1 tells whether the rest works.",
    ],
  },
  {
    id: "jobs/nccl-fabric",
    role: "aftermath",
    precedence: 1,
    triggers: ["Got completion ", "async fatal event"],
    pattern: /NET\/IB.*(?:Got completion (?:from peer|with error)|async fatal event)/,
    summary: "an InfiniBand or RoCE transfer failed",
    advice: [
      "If the peer that it names did not die first, test the link between the two hosts with `ib_write_bw`, and look for a flapping port in `dmesg`.",
    ],
  },
  {
    id: "jobs/nccl-connect",
    role: "aftermath",
    triggers: ["socketStartConnect", "socketPollConnect", "Net : Connect to", "WARN Connect to"],
    pattern: /^(?!.*(?:NCCL INFO|retrying)).*(?:failed|exceeded|returned)/,
    summary: "NCCL could not connect to a peer",
    advice: [NAME_THE_INTERFACE, FIND_THE_DEAD_PEER],
  },
  {
    id: "jobs/nccl-peer-gone",
    role: "aftermath",
    followsAnyExit: true,
    triggers: ["Connection closed by remote peer", "Socket recv failed while polling"],
    summary: "a peer closed its NCCL connection",
    advice: [FIND_THE_DEAD_PEER],
  },
  {
    id: "jobs/nccl-error",
    role: "aftermath",
    precedence: -1,
    triggers: [
      "NCCL error",
      "NCCL Error",
      "NCCL failure",
      "NCCL operation",
      "failed: unhandled system error",
      "ncclSystemError",
      "ncclInternalError",
      "ncclRemoteError",
      "ncclInvalid",
      "ncclUnhandledCudaError",
    ],
    pattern:
      /(?<error>unhandled (?:system|cuda) error|internal error|invalid (?:usage|argument)|remote process exited|nccl(?:System|Internal|Remote|UnhandledCuda)Error(?=:)|ncclInvalid\w+(?=:))/,
    summary: "an NCCL call failed: {error}",
    advice: [SEE_THE_REASON],
    context: { before: 200, after: 4 },
    describe: (match) => {
      const { after } = match;
      const reason = after.findIndex(({ text }) => text.includes("Last error:"));
      const name = after.find(({ text }) => /^nccl\w+: /.test(text));
      const warnings = match.before.filter(({ text }) => text.includes("NCCL WARN") && !FALLS_BACK.test(text));
      const said = reason < 0 ? undefined : after[reason + 1];
      return {
        signature: signatureOf("nccl-error"),
        ...(said && SAYS_WHY.test(said.text) && { advice: [READ_THE_REASON] }),
        ...debugLevelIn([match.line, ...match.before, ...after]),
        evidence: quote(match, name, said, ...warnings.slice(0, 3)),
      };
    },
  },
  {
    id: "jobs/nccl-warning",
    role: "warning",
    triggers: ["NCCL WARN"],
    pattern: /NCCL WARN .*(?:[Ff]ail|[Ee]rror|Unable|Could not|[Mm]ismatch|truncated)/,
    summary: "NCCL warned of a failure",
    advice: [
      "The log does not show that the job went on after it, nor that it ended of it.",
      "Run with NCCL_DEBUG=INFO to see what NCCL did next.",
    ],
    context: { before: 20, after: 2 },
    describe: ({ line, before, after }) =>
      FALLS_BACK.test(line.text) ? HARMLESS : debugLevelIn([...before, ...after], /NCCL (INFO) /),
  },
  {
    id: "jobs/nccl-debug",
    role: "detail",
    triggers: ["NCCL INFO Bootstrap"],
    summary: "",
    describe: ({ line }) => debugLevelIn([line]),
  },
  {
    id: "jobs/nccl-version",
    role: "detail",
    triggers: ["NCCL version "],
    pattern: /NCCL version (?<version>[\d.]+\+cuda[\d.]+)/,
    summary: "",
    describe: ({ groups }) => ({ vendor: "nvidia", environment: factsOf({ NCCL: groups.version }) }),
  },
]);
