/** An error that the program caught and lived through is not why it failed later. */
import { areDifferent } from "../logs/process.js";
import type { Exit } from "../model/manifest.js";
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

function isOwnFailure({ finding, role }: Observation): boolean {
  const text = finding.evidence[0]?.text ?? "";
  return role === "cause" || (role !== "aftermath" && (PLAIN_MISTAKE.test(text) || !PASSES_ON.test(text)));
}

/** Whether `later` shows that the process went on past the last time that it raised `error`. */
function wentOn(error: Observation, later: Observation): boolean {
  const [caught, next] = [error.last, later.last];
  if (!caught || !next || error.file !== later.file || error.scene?.folder !== later.scene?.folder) return false;
  if (areDifferent(error.finding.process, later.finding.process)) return false;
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
  if (!["cause", "symptom", "aftermath"].includes(error.role) || isDeviceFault(error)) return false;
  const traceback = error.last?.traceback;
  return traceback ? !WORKER_START.test(traceback.outermost.function ?? "") : error.isException === true;
}

export function survivedErrors(observations: Observation[], exit: Exit | undefined): Observation[] {
  const failures = observations.filter(({ role }) => ["cause", "symptom", "ordinary"].includes(role));
  return observations.filter(mayHaveBeenCaught).filter((error) => {
    const wasStopped = STOPPING_SIGNALS.includes((error.scene?.exit ?? exit)?.signal ?? "");
    // A launcher may outlive a worker that failed, until someone stops it.
    const isWorker = error.finding.process?.rank !== undefined || error.finding.process?.pid !== undefined;
    return (wasStopped && !isWorker) || failures.some((later) => wentOn(error, later));
  });
}
