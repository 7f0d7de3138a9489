/** Signals, interrupts, and what launchers, schedulers and shells say as a job starts and ends. */
import { constants } from "node:os";
import { groupsIn, isSourceCode, quote } from "../quote.js";
import { type Description, type Failure, type LogMatch, rulesWith } from "../rule.js";
import { TRACEBACK_LINES } from "../traceback.js";
import { componentAt, componentsIn } from "./components.js";
import { classify, STRUCTURAL } from "./failure.js";

const TORCHRUN = "pytorch/pytorch, torch/distributed/elastic/multiprocessing";
const IN_HOST_CODE = "That is a crash in host code: a debugger shows where, or in Python, PYTHONFAULTHANDLER=1.";
/** The signals that an accelerator's fault never causes. */
const HOST_DEATHS: Record<string, string> = {
  SIGKILL:
    "That is most often the host running out of memory: look for `Killed process` in `dmesg`, or at the job's memory limit.",
  SIGSEGV: IN_HOST_CODE,
  SIGFPE: IN_HOST_CODE,
  SIGILL: "That is most often a package that was built for a newer CPU.",
  SIGBUS: "That is most often a full /dev/shm, or a mapped file that has changed.",
};
const DESCRIPTIONS: Record<string, string> = {
  "Segmentation fault": "SIGSEGV",
  "access violation": "SIGSEGV",
  "Bus error": "SIGBUS",
  "Illegal instruction": "SIGILL",
  "Floating point exception": "SIGFPE",
  "Floating-point exception": "SIGFPE",
  Aborted: "SIGABRT",
  Killed: "SIGKILL",
  Terminated: "SIGTERM",
};
const DESCRIBED = Object.keys(DESCRIPTIONS).join("|");
/** A process that dies has mostly said why, or aborts when it has. */
const STATUS: Failure = { says: "status", isFatal: true, isOwned: false };
const CANCELLED: Failure = { ...STATUS, isFromOutside: true };
const STOPPED: Failure = { ...CANCELLED, says: "reason" };

function signalNumbered(number: string): string {
  // Linux's number, which the machine that reads the log may not share.
  if (number === "7") return "SIGBUS";
  return Object.entries(constants.signals).find(([, value]) => value === Number(number))?.[0] ?? `signal ${number}`;
}

function killedWith(signal: string): Description {
  const advice = HOST_DEATHS[signal];
  const summary = `a process was killed with ${signal}`;
  const failure = { ...STATUS, isFromOutside: /^SIG(?:KILL|TERM|INT|HUP)$/.test(signal) };
  if (!advice) return { summary, failure };
  return { role: "ordinary", rankState: "killed", summary, advice: [advice], failure: { ...failure, says: "signal" } };
}

function describeSignal(match: LogMatch): Description | undefined {
  const { line, groups, after } = match;
  if (isSourceCode(line.text)) return undefined;
  const { dumped, shell, job, number, crash, name = crash ?? DESCRIPTIONS[dumped ?? shell ?? job ?? ""] } = groups;
  const killed = killedWith(name ?? (number ? signalNumbered(number) : "SIGKILL"));
  if (!dumped) return killed;
  const current = after.findIndex(({ text }) => text.startsWith("Current thread "));
  const frame = current < 0 ? undefined : after[current + 1];
  const raiser = componentAt(/File "([^"]+)"/.exec(frame?.text ?? "")?.[1] ?? "");
  const advice = killed.advice?.filter((text) => text !== IN_HOST_CODE);
  const withFrame = { ...killed, advice, evidence: quote(match, frame) };
  if (!raiser || raiser.kind === "framework" || raiser.kind === "collectives") return withFrame;
  const owned = classify(`${name}`, killed.failure ?? STATUS, raiser);
  return { ...withFrame, ...owned, summary: `the process crashed with ${name} inside ${raiser.name}` };
}

/** One entry of the table that torchrun prints last. */
function describeWorkerExit(match: LogMatch): Description | undefined {
  const { code } = groupsIn(match.after, /exitcode +: (?<code>-?\d+)/);
  if (!code) return undefined;
  const first = match.before.some(({ text }) => text.includes("Root Cause"));
  const how = code.startsWith("-") ? signalNumbered(code.slice(1)) : `exit code ${code}`;
  const process = { host: groupsIn(match.before.slice(-1), /host +: (?<host>\S+)/).host };
  const evidence = quote(match, ...match.after);
  if (first && HOST_DEATHS[how]) return { ...killedWith(how), process, evidence };
  const summary = first ? `torchrun saw its first failure: ${how}` : `a worker ended with ${how}`;
  const failure = how === "SIGTERM" ? CANCELLED : STATUS;
  return { summary, rankState: how === "SIGTERM" ? "killed" : "failed", process, evidence, failure };
}

function describeCutTraceback({ after }: LogMatch): Description | undefined {
  const isCut = after.length < TRACEBACK_LINES && after.every(({ text }) => /^(?:\s|$|File "|```)/.test(text));
  const hasFrames = after.some(({ text }) => text.includes('File "'));
  return isCut && hasFrames ? { failure: { ...STATUS, isFatal: false } } : undefined;
}

export const endingRules = rulesWith(STRUCTURAL, [
  {
    id: "structure/torchrun-failure",
    role: "noise",
    precedence: 0,
    triggers: ["(local_rank: "],
    pattern: /rank +: (?<rank>\d+) \(local_rank: \d+\)/,
    source: TORCHRUN,
    context: { before: 4, after: 1 },
    describe: describeWorkerExit,
  },
  {
    id: "structure/signal",
    // A launcher's exception may say no more than this.
    precedence: -8,
    triggers: [
      ...["Fatal Python error: ", "Windows fatal exception: ", "(core dumped)", "Segmentation fault", "Caught signal "],
      ...["failed (exitcode: -", "with return code = -", "with signal SIG", "exited on signal ", " Killed  "],
      ...["oom_kill event", "oom-kill event", "OOMKilled", "memory: Killed process"],
    ],
    readsTail: true,
    pattern: new RegExp(
      [
        `(?:Fatal Python error|Windows fatal exception): (?<dumped>${DESCRIBED})`,
        String.raw`(?:^\s*|\d |task \d+: |[Ss]ignal[ (\d.)]*: |\w*sh: )(?<shell>${DESCRIBED})(?:$| +\((?:core dumped|\d+)\)| {2}|: \d+$)`,
        String.raw`: line \d+: +\d+ (?<job>${DESCRIBED})\b`,
        String.raw`(?:Caught signal |exited on signal |failed \(exitcode: -|with (?:return|exit) code (?:= )?-)(?<number>\d\d?)\b`,
        String.raw`(?:^|(?:[Ss]ignal(?: \d+)?|[Rr]eceived|[Cc]aught|killed by)[ :(]{1,2})(?<crash>SIG(?:SEGV|ABRT|BUS|FPE|ILL))\b(?! handler)`,
        String.raw`(?:terminated with signal |\*\*\* )(?<name>SIG[A-Z]+)`,
        "oom[_-]kill event|OOMKilled|memory: Killed process",
      ].join("|"),
    ),
    source: `CPython, faulthandler.c; bash, jobs.c; ${TORCHRUN}; Slurm's task/cgroup; Open MPI's help-orterun.txt`,
    context: { after: 400 },
    describe: describeSignal,
  },
  {
    id: "structure/windows-crash",
    precedence: -8,
    triggers: [],
    readsTail: true,
    pattern:
      /(?<status>\b0x[Cc]0000[0-4][\dA-Fa-f]{2}\b|\b(?:EXCEPTION|STATUS)_(?:ACCESS_VIOLATION|STACK_|ILLEGAL_)\w*|(?<=(?:code|status)\W{1,3})(?:107374[01]|322122[56])\d{3}\b)/,
    summary: "Windows ended a process with {status}",
    failure: { ...STATUS, says: "signal" },
    source: "Microsoft, [MS-ERREF] NTSTATUS Values",
  },
  {
    id: "structure/stop-request",
    precedence: -8,
    triggers: [],
    readsTail: true,
    pattern: /\b(?:[Rr]eceived|[Cc]aught) (?:signal[ =:]*)?SIG(?:TERM|INT|HUP)\b|\bSIGTERM received/,
    summary: "the program was told to stop, by a signal",
    failure: { ...CANCELLED, isFatal: false, weak: "request" },
    source: "signal(7)",
  },
  {
    id: "structure/interrupt",
    precedence: -8,
    triggers: ["KeyboardInterrupt", "eyboard interrupt", "eyboard Interrupt"],
    pattern: /(?:^|[\]:-] |\b(?:[Rr]eceived|[Cc]aught|[Dd]etected|by) )[Kk]eyboard ?[Ii]nterrupt/,
    summary: "the program was interrupted from the keyboard, or with SIGINT",
    source: "The Python Standard Library, Built-in Exceptions",
    describe: ({ line }) => (isSourceCode(line.text) ? undefined : { failure: STOPPED }),
  },
  {
    id: "structure/cancelled",
    triggers: [" CANCELLED AT ", "DUE TO TIME LIMIT"],
    source: "Slurm, slurmstepd",
    describe({ line: { text } }) {
      if (text.includes("TIME LIMIT")) return { summary: "Slurm ended the job at its time limit", failure: STOPPED };
      return { summary: "Slurm cancelled the job", failure: CANCELLED };
    },
  },
  {
    id: "structure/mpirun-exit",
    role: "noise",
    precedence: 0,
    triggers: ["noticed that process rank"],
    pattern: /process rank (?<rank>\d+) with PID \d+ on node (?<host>[\w.-]+)(?: exited on signal (?<number>\d+))?/,
    source: "Open MPI, help-orterun.txt",
    describe: ({ groups: { number } }) =>
      number && HOST_DEATHS[signalNumbered(number)]
        ? killedWith(signalNumbered(number))
        : { summary: "mpirun saw a rank die, and ended the job", failure: STATUS },
  },
  {
    id: "structure/teardown",
    role: "noise",
    precedence: 0,
    triggers: ["closing signal SIGTERM", "Killing subprocess", "srun: Terminating", "Primary job  terminated normally"],
    summary: "the launcher stopped the remaining processes",
    source: `${TORCHRUN}; DeepSpeed's launch.py; srun(1)`,
    failure: CANCELLED,
  },
  {
    id: "structure/exit-status",
    precedence: -10,
    triggers: [],
    readsTail: true,
    pattern:
      /(?:(?<command>error: command \S+ )?(?:[Ee]xit(?:s|ed)?|completed|failed|finished|terminated) with (?:exit |return )?(?:code|status)\W{1,3}|^[Ee]xit (?:code|status):? |failed \(exitcode: |make(?:\[\d+\])?: \*\*\* .* Error )(?<code>[1-9]\d*)|^ninja: build stopped|^MPI_ABORT was invoked|BAD TERMINATION OF|^=+ (?<tests>\d+) failed/,
    source: "make, ninja, pytest, srun, Docker and CI services",
    describe({ line, groups: { code, tests, command } }) {
      const summary = tests ? `${tests} of the tests failed` : `a command failed${code ? ` with status ${code}` : ""}`;
      const named = componentsIn(line.text);
      const isLibrarys = line.text.includes("failed with status") && named.some(({ kind }) => kind === "kernels");
      if (isSourceCode(line.text) || isLibrarys) return undefined;
      const failure = { ...STATUS, isFatal: false };
      const tool = named.find(({ kind }) => kind === "compiler");
      return { summary, ...(tool && command ? classify("", failure, tool) : { failure }) };
    },
  },
  {
    id: "structure/cut-traceback",
    precedence: -10,
    triggers: [],
    readsTail: true,
    pattern: /Traceback \(most recent call last\)/,
    summary: "the log ends inside a traceback, before its exception",
    advice: ["The exception is the first line after the frames. Give the rest of the log."],
    source: "The Python Standard Library, traceback",
    context: { after: TRACEBACK_LINES },
    describe: describeCutTraceback,
  },
  {
    id: "structure/run-start",
    role: "detail",
    marks: "start",
    triggers: [
      ...["Setting OMP_NUM_THREADS env", ":main] cmd = ", "vLLM API server version", "server_args=ServerArgs("],
      ...["will restart worker group", "Linux version ", "+ python", "+ torchrun"],
    ],
    pattern: /OMP_NUM|cmd = |vLLM API|server_args|will restart|^Linux version \d|^\++ (?:python3?|torchrun) /,
    source: `${TORCHRUN}; DeepSpeed's runner.py; vLLM's and SGLang's servers; Linux, init/version.c; sh -x`,
  },
  {
    id: "structure/run-end",
    role: "detail",
    marks: "end",
    triggers: ["  error_file: "],
    source: TORCHRUN,
    context: { before: 6 },
    describe: ({ before }) =>
      before.some(({ text }) => text.includes("Root Cause"))
        ? { process: { host: groupsIn(before, /host +: (?<host>\S+)/).host } }
        : undefined,
  },
]);
