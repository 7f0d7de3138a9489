/** Which recorded launch a fault belongs to. Launches are asynchronous, so being the last proves nothing. */
import { logLinesOf } from "../../../logs/prefix.js";
import type { LogLine } from "../../../logs/rule.js";
import { TRACEBACK_LINES, tracebackIn } from "../../../logs/traceback.js";
import type { Frame } from "../../../model/common.js";
import type { Finding } from "../../../model/report.js";
import { filesWithRole, type Scene } from "../../../scene/open.js";
import type { ProcessLaunches, RecordedLaunch } from "./launches.js";

/** Triton-Ascend gives CANN only the end of a longer name (its `pack_metadata`). */
const ASCEND_NAME_LENGTH = 49;
const LAUNCHER = /triton\/backends\/\w+\/driver\.py$/;

export const placeOf = ({ file, line }: Frame): string => `${file}:${line}`;

/** The recorded kernel that the log or dump names, or that alone holds the line of the failed assert. */
export function kernelNamed(
  { kernel, stack, category, vendor }: Finding,
  records: ProcessLaunches[],
): string | undefined {
  const kernels = [...new Set(records.flatMap(({ sites }) => sites.map((site) => site.kernel)))];
  const only = (matches: (each: (typeof kernels)[number]) => boolean) => {
    const names = new Set(kernels.filter(matches).map(({ name }) => name));
    return names.size === 1 ? [...names][0] : undefined;
  };
  if (!kernel) {
    const place = category === "device-assert" && stack?.[0] && placeOf(stack[0]);
    return place ? only(({ asserts }) => asserts.includes(place)) : undefined;
  }
  const printed = [kernel.name, kernel.symbol];
  return only(
    ({ name }) => printed.includes(name) || (vendor === "ascend" && printed.includes(name.slice(-ASCEND_NAME_LENGTH))),
  );
}

/** Every address that the log or dump shows among the kernel's arguments. */
function addressesIn({ arguments: given = [], tables = [] }: Finding): Set<string | undefined> {
  const words = tables.find(({ id }) => id === "argument-words")?.rows.flat() ?? [];
  return new Set([...words, ...given.flatMap(({ value, buffer }) => [value, buffer?.address])]);
}

/** The launches whose every tensor is among the faulting kernel's arguments. */
export function withSameTensors(finding: Finding, launches: RecordedLaunch[]): RecordedLaunch[] {
  const addresses = addressesIn(finding);
  return launches.filter((launch) => {
    const own = launch.arguments.flatMap(
      ({ buffer }) => (buffer?.address && buffer.address !== "0x0" && buffer.address) || [],
    );
    return own.length > 0 && own.every((address) => addresses.has(address));
  });
}

export function isSerialised({ vendor }: Finding, { manifest: { variables } }: Scene): boolean {
  if (vendor === "amd") return variables.AMD_SERIALIZE_KERNEL === "3" || variables.HIP_LAUNCH_BLOCKING === "1";
  return vendor === "nvidia" && variables.CUDA_LAUNCH_BLOCKING === "1";
}

/** The Python traceback that ends in the finding's error, innermost first. */
export function tracebackOf({ evidence: [quoted] }: Finding, scene: Scene): Frame[] {
  const log = filesWithRole(scene, "log").find(({ path }) => path === "output.log" && quoted?.file?.endsWith(path));
  const before: LogLine[] = [];
  for (const line of log ? logLinesOf(log.source) : []) {
    if (line.number >= (quoted?.line ?? 0)) break;
    if (line.number >= (quoted?.line ?? 0) - TRACEBACK_LINES) before.push(line);
  }
  return tracebackIn(before);
}

/** The last launch, if it is the call that returned the error. */
export function launchThatRaised(traceback: Frame[], { launches }: ProcessLaunches): RecordedLaunch | undefined {
  const [[top], last] = [traceback, launches.at(-1)];
  const isLaunch = top?.function === "__call__" && LAUNCHER.test(top.file ?? "");
  return isLaunch && last && traceback.some((frame) => placeOf(frame) === placeOf(last.frame)) ? last : undefined;
}
