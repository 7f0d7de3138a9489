/** Says why a scene lacks a core or the probe's evidence, and how to get them. */

import { readAll } from "../../../formats/bytes.js";
import { decodeText } from "../../../formats/text/encoding.js";
import type { Run } from "../../../platform/capture.js";

export function whyNoCore({ settings, output }: Run): string {
  const missing = "There is no core, and so no line, thread or buffers";
  if (!settings.core) return `${missing}: --no-core was given.`;
  if (settings.onFault === "raise") {
    return `${missing}: taking one ends the program. Run it again without --on-fault raise.`;
  }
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
  const missing = "There are no launches, host stack or buffers";
  if (!settings.probe) return `${missing}: --no-probe was given.`;
  if (problem) return `${missing}: the probe is missing, as ${problem}.`;
  return `${missing}: the probe did not report. It cannot from a static binary, from another node (put \`faultscene run\` inside the launcher), after LD_PRELOAD is replaced, or if the process is killed first.`;
}
