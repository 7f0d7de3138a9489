/** Says why a scene lacks a core or the probe's evidence, and how to get them. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { readAll } from "../../../formats/bytes.js";
import { decodeText } from "../../../formats/text/encoding.js";
import type { Run } from "../../../platform/capture.js";
import { variablesIn } from "../../../scene/variables.js";
import { VAGUE_ERROR } from "../dump/fault-record.js";
import type { HeldRecord } from "./held.js";

const NO_CORE = "There is no core, and so no line or thread";
const TRY_ABORT = "--on-fault abort takes the program's own core, and ends it";
/** Uncorrectable errors of memory and of NVLink, and one that the GPU has contained. */
const HARDWARE_ERRORS = [214, 220, 226];

/** Whether a kernel that was reported as hung has since run a trap. A replay would wait as long, and keep the GPU. */
function hasGivenUp(run: Run, { pid, errorCode, faultRecord, launches }: HeldRecord): boolean {
  const running = launches.find(({ finished }) => !finished);
  const seconds = running ? (Date.now() - Number(running.time) / 1e6) / 1000 : 0;
  const isTrap = errorCode === VAGUE_ERROR && faultRecord?.pages.length === 0 && faultRecord.warps.length === 0;
  return isTrap && run.hasSceneOf(pid) && seconds > (run.settings.hangSeconds ?? Infinity);
}

/** Why a capture does not run the kernel again for its core, or undefined if it does. */
export function whyNoReplay(run: Run, record: HeldRecord): string | undefined {
  const { errorCode = 0, environment } = record;
  if (!run.settings.core || run.settings.onFault === "abort") return whyNoCore(run);
  if (HARDWARE_ERRORS.includes(errorCode)) return `${NO_CORE}: nothing is run again after a hardware error.`;
  if (hasGivenUp(run, record)) return "The kernel that had hung was not run again for a second core.";
  const mpsFolder = variablesIn(environment).CUDA_MPS_PIPE_DIRECTORY ?? "/tmp/nvidia-mps";
  if (!existsSync(join(mpsFolder, "control"))) return undefined;
  return `${NO_CORE}: under MPS, a replay's fault would stop other programs on the GPU. ${TRY_ABORT}.`;
}

export function whyNoReplayedCore(problem: string | undefined, { kernels }: HeldRecord): string {
  const known = Object.values(kernels);
  if (known.length > 0 && known.every(({ layout }) => !layout)) {
    return `${NO_CORE}: a driver before 550 does not tell a kernel's arguments, so it cannot be run again. ${TRY_ABORT}.`;
  }
  return `${NO_CORE}: ${problem?.replace(/\.$/, "")}. ${TRY_ABORT}.`;
}

export function whyNoCore({ settings, output }: Run): string {
  const missing = NO_CORE;
  if (!settings.core) return `${missing}: --no-core was given.`;
  if (settings.onFault === "raise") return `${missing}: without the probe, only --on-fault abort takes one.`;
  const log = decodeText(readAll(output()));
  const refusal = /CUDA coredump is not supported with [^.\n]{1,200}/.exec(log)?.[0];
  if (refusal) return `${missing}: the driver said "${refusal}". Run it again without that tool.`;
  if (log.includes("Starting GPU coredump generation")) {
    return `${missing}: the driver began one and did not finish it. Its dump can stall by chance, or when thousands of warps fault at once. Run it again; if it recurs, try a smaller input, or compute-sanitizer.`;
  }
  return `${missing}: the driver took none. It does not while a profiler or debugger is attached, or if the CUDA_COREDUMP variables were removed.`;
}

/** `problem` is why the probe could not be built, if it could not. */
export function whyNoProbe({ settings }: Run, problem: string | undefined): string {
  const missing = "There are no buffers, and no launches but Triton's";
  if (!settings.probe) return `${missing}: --no-probe was given.`;
  if (problem) return `${missing}: the probe is missing, as ${problem}.`;
  return `${missing}: the probe did not report. It cannot from a static binary, from another node (put \`faultscene run\` inside the launcher), after LD_PRELOAD is replaced, or if the process is killed first.`;
}
