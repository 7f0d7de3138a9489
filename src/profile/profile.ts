/** The `profile` command: finds the profile at a path, and reads it. */

import type { ByteSource } from "../formats/bytes.js";
import { findHeader } from "../formats/csv/table.js";
import { openEntry } from "../inputs/read.js";
import { entriesAt } from "../inputs/walk.js";
import type { Profile } from "../model/profile.js";
import { InputError, inputProblem } from "../util/errors.js";
import { sole } from "../util/lists.js";
import { plural } from "../util/units.js";
import { ProfileBuilder } from "./builder.js";
import { CSV_FORMATS, csvFormatOf } from "./csv-formats.js";
import { readCsvProfile } from "./csv-profile.js";
import { isTrace, readTrace, TRACE_FORMAT } from "./trace-profile.js";

export interface ProfileOptions {
  onProgress?(text: string): void;
}

interface ProfileFile {
  name: string;
  format: string;
  /** Of the files in one folder, only those of the lowest rank are read. */
  rank: number;
  read(builder: ProfileBuilder, onProgress: (share: number) => void): void | Promise<void>;
}

const TRACE_RANK = CSV_FORMATS.findIndex(({ required }) => required.calls) - 0.5;

function recognise(source: ByteSource): ProfileFile | undefined {
  const { name } = source;
  if (isTrace(source)) {
    return {
      name,
      format: TRACE_FORMAT,
      rank: TRACE_RANK,
      read: (builder, progress) => readTrace(source, builder, progress),
    };
  }
  const header = findHeader(source, (keys) => csvFormatOf(keys) !== undefined);
  const format = header && csvFormatOf(header.keys);
  if (!header || !format) return undefined;
  const read: ProfileFile["read"] = (builder, progress) =>
    readCsvProfile(source, { header, format }, builder, progress);
  // `msprof op` writes one such file for each group of metrics, and only one of them has the pipes.
  const hasPipes = header.keys.some((key) => key.endsWith("mte2ratio"));
  return { name, format: format.name, rank: CSV_FORMATS.indexOf(format) - (hasPipes ? 0.25 : 0), read };
}

function refusal(path: string, sources: ByteSource[]): InputError {
  const only = sole(sources);
  if (only?.size === 0) return new InputError(`${path} is empty`);
  if (only && findHeader(only, (keys) => keys.includes("countername"))) {
    return new InputError(`${path} holds counters, not times: read the kernel_trace.csv of rocprofv3 --kernel-trace`);
  }
  return new InputError(
    `${path} ${only ? "is" : "holds"} no profile with a column of names and one of times: faultscene reads PyTorch profiler traces, and the CSV files of msprof, torch_npu, rocprof and nsys stats`,
  );
}

/** Reads a profile, or the fullest kind of profile in a folder or an archive: one file, or one for each rank. */
export async function readProfile(path: string, { onProgress }: ProfileOptions = {}): Promise<Profile> {
  const builder = new ProfileBuilder();
  const problems: string[] = [];
  const sources: ByteSource[] = [];
  for (const entry of await entriesAt(path)) {
    onProgress?.(`opening ${path}`);
    const { files, notes } = await openEntry(entry, problems);
    sources.push(...files.map(({ source }) => source));
    builder.notes.push(...notes);
  }
  const found = sources.flatMap((source) => recognise(source) ?? []).sort((a, b) => a.rank - b.rank);
  const [best] = found;
  if (!best) throw problems[0] ? new InputError(problems[0]) : refusal(path, sources);
  const chosen = found.filter(({ rank }) => rank === best.rank);
  const read: string[] = [];
  for (const { name, ...file } of chosen) {
    try {
      await file.read(builder, (share) => onProgress?.(`reading ${name}: ${Math.floor(100 * share)}%`));
      read.push(name);
    } catch (error) {
      problems.push(inputProblem(error));
    }
    builder.endFile(chosen.length > 1 ? name : undefined);
  }
  if (read.length === 0) throw new InputError(problems.slice(0, 3).join("; "));
  builder.notes.push(...problems.map((problem) => `Skipped: ${problem}.`));
  const others = found.length - chosen.length;
  if (others > 0) {
    builder.notes.push(`Passed over ${plural(others, "file")} of another kind, such as ${found[chosen.length]?.name}.`);
  }
  return roundedToNanoseconds(builder.result(best.format, read));
}

/** Sums of floats end in noise, which would make equal profiles look unequal. */
function roundedToNanoseconds(profile: Profile): Profile {
  const round = (key: string, value: unknown) =>
    typeof value === "number" ? Number(value.toFixed(key.endsWith("Us") ? 3 : 6)) : value;
  return JSON.parse(JSON.stringify(profile, round));
}
