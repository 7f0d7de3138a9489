/** The profilers' CSV files, by the names of their columns: the set and the order change with chip and release. */
import type { ActivityKind } from "../model/profile.js";

export interface CsvFormat {
  name: string;
  /** Microseconds in one unit of its times. */
  unitUs: number;
  /** Columns, as `columnKey` spells them. A file must have all of these. */
  required: { name: string; duration?: string; start?: string; end?: string; calls?: string };
  /** Columns that it may have. */
  optional?: Partial<Record<"start" | "wait" | "min" | "max" | "device" | "type" | "core" | "vectorDuration", string>>;
  /** Columns that show it to be another report of the same profiler. */
  absent?: string[];
  ascend?: boolean;
  /** For a format whose rows' names do not show their kind. */
  kind?: ActivityKind;
  note?: string;
}

const NANOSECOND = 1e-3;

/** A profiler's folder holds the same launches in several of these. The first is the fullest. */
export const CSV_FORMATS: CsvFormat[] = [
  {
    name: "torch_npu kernel details",
    unitUs: 1,
    required: { name: "name", duration: "durationus" },
    optional: { start: "starttimeus", wait: "waittimeus", device: "deviceid", type: "type", core: "acceleratorcore" },
    ascend: true,
  },
  {
    name: "msprof op, by core",
    unitUs: 1,
    required: { name: "subblockid", duration: "aictimeus" },
    optional: { vectorDuration: "aivtimeus" },
    ascend: true,
    note: "This file is of one launch, so a call here is one block on one core, and the blocks run side by side.",
  },
  {
    name: "msprof operator summary",
    unitUs: 1,
    required: { name: "opname", duration: "taskdurationus" },
    optional: {
      start: "taskstarttimeus",
      wait: "taskwaittimeus",
      device: "deviceid",
      type: "optype",
      core: "tasktype",
    },
    ascend: true,
  },
  {
    name: "rocprofv3 kernel trace",
    unitUs: NANOSECOND,
    required: { name: "kernelname", start: "starttimestamp", end: "endtimestamp" },
    optional: { device: "agentid" },
  },
  {
    name: "rocprof kernel trace",
    unitUs: NANOSECOND,
    required: { name: "kernelname", start: "beginns", end: "endns" },
    optional: { device: "gpuid" },
  },
  {
    name: "Nsight Systems GPU trace",
    unitUs: NANOSECOND,
    required: { name: "name", start: "startns", duration: "durationns" },
    optional: { device: "device" },
    absent: ["tid", "projectedstartns"],
  },
  {
    name: "msprof operator statistics",
    unitUs: 1,
    required: { name: "optype", duration: "totaltimeus", calls: "count" },
    optional: { min: "mintimeus", max: "maxtimeus", core: "coretype" },
    ascend: true,
  },
  {
    name: "rocprof statistics",
    unitUs: NANOSECOND,
    required: { name: "name", duration: "totaldurationns", calls: "calls" },
    optional: { min: "minns", max: "maxns" },
  },
  {
    name: "Nsight Systems kernel summary",
    unitUs: NANOSECOND,
    required: { name: "name", duration: "totaltimens", calls: "instances" },
    optional: { min: "minns", max: "maxns" },
  },
  {
    name: "rocprofv3 memory copy trace",
    unitUs: NANOSECOND,
    required: { name: "direction", start: "starttimestamp", end: "endtimestamp" },
    kind: "copy",
  },
  {
    name: "rocprofv3 API trace",
    unitUs: NANOSECOND,
    required: { name: "function", start: "starttimestamp", end: "endtimestamp" },
    kind: "host",
  },
];

export function csvFormatOf(keys: string[]): CsvFormat | undefined {
  // A counter collection repeats a launch once for each counter.
  if (keys.includes("countername")) return undefined;
  const has = (key: string) => keys.includes(key);
  const format = CSV_FORMATS.find(({ required, absent }) => Object.values(required).every(has) && !absent?.some(has));
  // "Name" and "Duration (us)" are too common to prove that a file is torch_npu's.
  const isVague = format === CSV_FORMATS[0] && !keys.includes("acceleratorcore") && !keys.includes("waittimeus");
  return isVague ? undefined : format;
}
