/** An error that the program caught and lived through is not why it failed later. */
import { areDifferent } from "../logs/process.js";
import { endsProcess } from "../logs/traceback.js";
import type { Exit } from "../model/manifest.js";
import { groupBy } from "../util/lists.js";
import { inKernelLog, inSameRun } from "./causality.js";
import { isJustBefore } from "./failures.js";
import { isDeviceFault, type Observation } from "./observations.js";

/** The outermost frame of an exception that ended a program. */
const PROGRAM_START = /^(?:<module>|_run_module_as_main)$/;
/** The same for a thread, or a worker whose parent hears of it. */
const WORKER_START = /^(?:_bootstrap(?:_inner)?|_wrap|_process_worker)$/;
/** No exception gives these. One of C++ gives SIGABRT, and some servers end with SIGKILL after an error. */
const STOPPING_SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGSEGV", "SIGBUS"];
const PLAIN_MISTAKE = /^(?:Key|Name|Attribute|Type|Index|Value|ZeroDivision|FileNotFound|UnboundLocal)Error\b/;
/** An exception in these words may only be passing on a worker's failure, or giving up after retries. */
const PASSES_ON =
  /process|child|worker|engine|actor|remote|\bray|rank|server|exit|died|dead|pipe|EOF|connect|time[d ]*out|empty|retr|attempt|memory|\bOOM|batch size/i;

const HANDLED = /retry|skipp|fall(?:ing)? ?back|ignoring|recover|reduc(?:e|ing) (?:the )?batch|autotun/i;
/** No job says this much more as it dies, apart from stacks and further errors. */
const LONG_SEQUEL = 200;

function isOwnFailure({ finding, role, failure }: Observation): boolean {
  if (failure && failure.says !== "reason") return false;
  const text = finding.evidence[0]?.text ?? "";
  return role === "cause" || (role !== "aftermath" && (PLAIN_MISTAKE.test(text) || !PASSES_ON.test(text)));
}

/** Whether `later` shows that the process went on past the last time that it raised `error`. */
function wentOn(error: Observation, later: Observation): boolean {
  const [caught, next] = [error.last, later.last];
  if (!caught || !next || error.file !== later.file || error.scene?.folder !== later.scene?.folder) return false;
  if (areDifferent(error.finding.process, later.finding.process) || !inSameRun(error, later)) return false;
  if ((next.traceback?.chainStart ?? next.line) <= caught.line) return false;
  const [from, to] = [caught.traceback?.outermost, next.traceback?.outermost];
  // Caught at the top of a script, it looks like the end of a process, which may have been another script's.
  const looksFinal = PROGRAM_START.test(from?.function ?? "");
  if (looksFinal && to && from?.file !== to.file) return false;
  if (isDeviceFault(later) && later.precedence >= 0 && !later.isIndirect && !looksFinal) return true;
  return PROGRAM_START.test(to?.function ?? "") && isOwnFailure(later);
}

/** A device's fault is never lived through: every later call fails. */
function mayHaveBeenCaught(error: Observation): boolean {
  const isError = ["cause", "symptom", "aftermath"].includes(error.role) || error.failure?.isFatal === false;
  if (!isError || isDeviceFault(error)) return false;
  const traceback = error.last?.traceback;
  return traceback ? !WORKER_START.test(traceback.outermost.function ?? "") : error.isException === true;
}

/** Whether the rest of the log shows the job at work. Output may be buffered, so an error that looks final is final. */
function wasFollowedByWork(error: Observation): boolean {
  const { role, finding, failure, last } = error;
  const { lines = 0, hasSteps = false, hasProgress = false, hasRemarks = false } = last?.sequel ?? {};
  if (failure?.isFatal || endsProcess(last?.traceback?.outermost) || inKernelLog(error)) return false;
  if (failure?.says === "remark" && hasRemarks) return true;
  const isSlight = role === "warning" || (failure && (!failure.isOwned || failure.says !== "reason"));
  const wasCaught = last?.traceback !== undefined;
  // Libraries try what may not be installed, say so at length, and do without.
  const outermost = last?.traceback?.outermost;
  const isInstall = finding.category === "install";
  // The same holds for a kernel that they try to build.
  if (finding.category === "compile-error" && !wasCaught && hasProgress && lines > LONG_SEQUEL) return true;
  if ((isInstall || outermost?.function === "<module>") && role !== "detail" && hasProgress) return true;
  const wasImporting = isInstall && outermost?.function === "<module>";
  if (isSlight || wasImporting) return hasProgress || (lines > LONG_SEQUEL && role !== "symptom");
  if (role === "detail" || role === "noise" || isDeviceFault(error) || finding.category === "accuracy") return false;
  return hasSteps && (wasCaught || failure !== undefined || HANDLED.test(finding.evidence[0]?.text ?? ""));
}

function survivedInLog(observations: Observation[], exit: Exit | undefined): Observation[] {
  const failures = observations.filter(({ role }) => ["cause", "symptom", "ordinary"].includes(role));
  const deaths = observations.filter(({ failure }) => failure?.isFatal);
  return observations.filter((error) => {
    const hasProgress = ({ last }: Observation) => last?.sequel?.hasProgress;
    const endsAtOnce = (death: Observation) => isJustBefore(error, death) && hasProgress(error) === hasProgress(death);
    if (wasFollowedByWork(error) && !deaths.some(endsAtOnce)) return true;
    if (!mayHaveBeenCaught(error)) return false;
    const wasStopped = STOPPING_SIGNALS.includes((error.scene?.exit ?? exit)?.signal ?? "");
    // A launcher may outlive a worker that failed, until someone stops it.
    const isWorker = error.finding.process?.rank !== undefined || error.finding.process?.pid !== undefined;
    return (wasStopped && !isWorker) || failures.some((later) => wentOn(error, later));
  });
}

export function survivedErrors(observations: Observation[], exit: Exit | undefined): Observation[] {
  const logs = groupBy(observations, ({ scene, file }) => `${scene?.folder} ${file}`);
  return [...logs.values()].flatMap((log) => survivedInLog(log, exit));
}
