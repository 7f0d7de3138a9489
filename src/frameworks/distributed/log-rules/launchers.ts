/** What launchers, schedulers and Python say as a job ends. None of it is an accelerator's fault. */
import { groupsIn, quote } from "../../../logs/quote.js";
import { type Description, type LogMatch, type LogRule, rulesWith } from "../../../logs/rule.js";

const TORCHRUN = "pytorch/pytorch, torch/distributed/elastic/multiprocessing";
const HOST_MEMORY =
  "That is most often the host running out of memory: look for `Killed process` in `dmesg`, or at the job's memory limit.";
const SIGNALS: Record<string, string> = {
  4: "SIGILL",
  6: "SIGABRT",
  7: "SIGBUS",
  8: "SIGFPE",
  9: "SIGKILL",
  11: "SIGSEGV",
  15: "SIGTERM",
};
/** The signals that an accelerator's fault never causes. */
const HOST_DEATHS: Record<string, string> = {
  SIGKILL: HOST_MEMORY,
  SIGSEGV: "That is a crash in host code: PYTHONFAULTHANDLER=1 shows where.",
  SIGBUS: "That is most often a full /dev/shm, or a mapped file that has changed.",
};
const MAX_MESSAGE_LENGTH = 200;

// A rule must name a category, though these never become findings.
const ENDING = { vendor: "none", category: "communication" } satisfies Partial<LogRule>;

export const launcherRules = rulesWith(ENDING, [
  {
    id: "jobs/torchrun-failure",
    role: "noise",
    triggers: ["(local_rank: "],
    pattern: /rank +: (?<rank>\d+) \(local_rank: \d+\)/,
    summary: "",
    source: TORCHRUN,
    context: { before: 4, after: 1 },
    describe: describeWorkerExit,
  },
  {
    id: "jobs/killed",
    role: "ordinary",
    rankState: "killed",
    triggers: [
      "failed (exitcode: -9)",
      "exits with return code = -9",
      "terminated with signal SIGKILL",
      "exited on signal 9",
      "oom_kill event",
      "oom-kill event",
      "OOMKilled",
    ],
    summary: "a process was killed with SIGKILL",
    advice: [HOST_MEMORY],
    source: `${TORCHRUN}; Slurm's task/cgroup; Open MPI's help-orterun.txt`,
  },
  {
    id: "jobs/mpirun-exit",
    role: "noise",
    triggers: ["noticed that process rank"],
    pattern: /process rank (?<rank>\d+) with PID \d+ on node (?<host>[\w.-]+)/,
    summary: "mpirun saw a rank die, and ended the job",
    source: "Open MPI, help-orterun.txt",
  },
  {
    id: "jobs/teardown",
    role: "noise",
    triggers: ["closing signal SIGTERM", "Killing subprocess", "srun: Terminating", "Primary job  terminated normally"],
    summary: "the launcher stopped the remaining processes",
    source: `${TORCHRUN}; DeepSpeed's launch.py; srun(1)`,
  },
  {
    id: "jobs/time-limit",
    role: "ordinary",
    triggers: ["DUE TO TIME LIMIT"],
    summary: "Slurm ended the job at its time limit",
    source: "Slurm, slurmstepd",
  },
  {
    id: "jobs/python-exception",
    role: "ordinary",
    precedence: -9,
    triggers: ["Error: ", "Exception: ", "AssertionError", "NotImplementedError"],
    pattern: /^(?<type>(?:\w+\.)*[A-Z]\w*(?:Error|Exception))(?:: (?<message>\S.*)|$)/,
    summary: "",
    source: "The Python Language Reference, Exceptions",
    describe: ({ groups: { type, message = "" } }) => ({
      summary: `the program raised ${type}${message && `: \`${message.slice(0, MAX_MESSAGE_LENGTH).replaceAll("`", "'")}\``}`,
    }),
  },
]);

/** One entry of the table that torchrun prints last. */
function describeWorkerExit(match: LogMatch): Description | undefined {
  const { code } = groupsIn(match.after, /exitcode +: (?<code>-?\d+)/);
  if (!code) return undefined;
  const first = match.before.some(({ text }) => text.includes("Root Cause"));
  const how = code.startsWith("-") ? (SIGNALS[code.slice(1)] ?? `signal ${code.slice(1)}`) : `exit code ${code}`;
  const process = { host: groupsIn(match.before.slice(-1), /host +: (?<host>\S+)/).host };
  const evidence = quote(match, ...match.after);
  const advice = first ? HOST_DEATHS[how] : undefined;
  if (advice) {
    const summary = `a process was killed with ${how}`;
    return { role: "ordinary", rankState: "killed", summary, advice: [advice], process, evidence };
  }
  const summary = first ? `torchrun saw its first failure: ${how}` : `a worker ended with ${how}`;
  return { summary, rankState: how === "SIGTERM" ? "killed" : "failed", process, evidence };
}
