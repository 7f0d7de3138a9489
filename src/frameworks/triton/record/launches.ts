/** The launches that a scene's records hold, with their kernels and lines looked up. */
import * as v from "valibot";
import { readText } from "../../../formats/text/lines.js";
import { areDifferent } from "../../../logs/process.js";
import type { Dim3, Frame, Process } from "../../../model/common.js";
import type { Argument } from "../../../model/kernel.js";
import { filesWithRole, type Scene } from "../../../scene/open.js";
import { orElse } from "../../../util/errors.js";
import { LaunchRecord, type Parameter, type Passed, RECORD_ROLE, type RecordedKernel } from "./file.js";

const ADDRESS = /^0x[0-9a-f]{1,16}$/;
const RecordText = v.pipe(v.string(), v.parseJson(), LaunchRecord);

export interface LaunchSite {
  kernel: RecordedKernel;
  frame: Frame;
}

export interface RecordedLaunch extends LaunchSite {
  grid?: Dim3;
  arguments: Argument[];
}

export interface ProcessLaunches extends Pick<LaunchRecord, "process" | "hasInductor" | "isPartial"> {
  /** Every line that launched a kernel since the process began. */
  sites: LaunchSite[];
  /** Oldest first. */
  launches: RecordedLaunch[];
}

function argumentOf({ name, type, dtype, value: constant }: Parameter, { value, ...layout }: Passed = {}): Argument {
  const isTensor = dtype !== undefined && ADDRESS.test(value ?? "");
  return { name, type, value: constant ?? value, ...(isTensor && { buffer: { address: value, dtype, ...layout } }) };
}

function resolved({ kernels, sites: listed, launches, ...rest }: LaunchRecord): ProcessLaunches {
  const sites = listed.map(({ kernel: at, ...frame }) => kernels[at] && { kernel: kernels[at], frame });
  return {
    ...rest,
    sites: sites.filter((site) => site !== undefined),
    launches: launches.flatMap(({ site: at, grid, passed }) => {
      const site = sites[at];
      // Only as many as were passed, so that a damaged file cannot multiply its size.
      const parameters = site?.kernel.parameters.slice(0, passed.length) ?? [];
      return site ? { ...site, grid, arguments: parameters.map((each, index) => argumentOf(each, passed[index])) } : [];
    }),
  };
}

export function readRecords(scene: Scene, notes: string[]): ProcessLaunches[] {
  return filesWithRole(scene, RECORD_ROLE).flatMap(({ path, source }) => {
    const { success, output } = v.safeParse(
      RecordText,
      orElse("", () => readText(source)),
    );
    if (!success) notes.push(`${path} is damaged, so the lines that launched Triton kernels are not known.`);
    return success ? resolved(output) : [];
  });
}

/** Those that may be the process's. A pid is surer than a rank, which a scene may have from the whole run. */
export function recordsOf(records: ProcessLaunches[], process: Process | undefined): ProcessLaunches[] {
  const same = records.filter((record) => record.process.pid === process?.pid);
  if (same.length > 0) return same;
  return records.filter((record) => !areDifferent(record.process, { pid: process?.pid, rank: process?.rank }));
}
