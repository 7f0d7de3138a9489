/** Reads the Chrome trace that PyTorch's profiler exports, on CUDA and ROCm. */
import { type ByteSource, headOf } from "../formats/bytes.js";
import { readJsonRecords } from "../formats/json-records.js";
import { headText } from "../formats/text/lines.js";
import { InputError } from "../util/errors.js";
import { plural } from "../util/units.js";
import { kindOfKernel, type ProfileBuilder } from "./builder.js";
import { oneCall } from "./totals.js";

export const TRACE_FORMAT = "PyTorch profiler trace";

/** Before PyTorch 1.13 the categories were "Kernel", "Memcpy", "Memset" and "Runtime". */
const WANTED = /"cat":\s*"(?:[kK]ernel|(?:gpu_m|M)em(?:cpy|set)|cuda_(?:runtime|driver)|Runtime)"|"totalGlobalMem"/;
const LAUNCH_CALL = /Launch|Memcpy|Memset/;
/** The phase of an event that has both a start and a duration. */
const COMPLETE_EVENT = "X";

export function isTrace(source: ByteSource): boolean {
  const head = headText(headOf(source, 64 << 10));
  return /^\s*[[{]/.test(head) && /"(?:traceEvents|schemaVersion|ph)"\s*:/.test(head);
}

const numberIn = (value: unknown) =>
  typeof value === "number" || typeof value === "string" ? Number(value) : Number.NaN;

/** Adds one event to the builder, and says what it was. */
function addEvent(event: Record<string, unknown>, builder: ProfileBuilder): "activity" | "unreadable" | "other" {
  const { cat: category, name, ph: phase, ts, dur, pid, id, args, totalGlobalMem } = event;
  if (typeof name !== "string") return "other";
  if (totalGlobalMem !== undefined) builder.deviceNames.set(String(numberIn(id)), name);
  if (phase !== COMPLETE_EVENT || typeof category !== "string") return "other";
  const { device = pid, correlation } = (args ?? {}) as Record<string, unknown>;
  const [startUs, durationUs, launchId] = [numberIn(ts), numberIn(dur), numberIn(correlation)];
  if (!(Number.isFinite(startUs + durationUs) && durationUs >= 0)) return "unreadable";
  if (/runtime|driver/i.test(category)) {
    if (LAUNCH_CALL.test(name) && launchId > 0) builder.addLaunchCall(launchId, startUs + durationUs);
    return "other";
  }
  if (!/kernel|mem/i.test(category)) return "other";
  const kind = /kernel/i.test(category) ? kindOfKernel(name) : "copy";
  const where = typeof device === "object" ? "" : String(device ?? "");
  builder.add({ name, kind, ...oneCall(durationUs), startUs, device: where, launchId });
  return "activity";
}

export function readTrace(source: ByteSource, builder: ProfileBuilder, onProgress?: (share: number) => void): void {
  const seen = { activity: 0, unreadable: 0, other: 0 };
  const onRecord = (event: Record<string, unknown>) => seen[addEvent(event, builder)]++;
  const { complete, damaged } = readJsonRecords(source, { wanted: WANTED, onRecord, onProgress });
  if (seen.activity === 0) {
    const advice = "add ProfilerActivity.CUDA to the profiler's activities, or on Ascend read kernel_details.csv";
    throw new InputError(
      `${source.name} ${complete ? `has no device activity: ${advice}` : "is cut short before its first kernel"}`,
    );
  }
  if (!complete) builder.notes.push(`${source.name} is cut short, so the figures are of its first part only.`);
  const lost = damaged + seen.unreadable;
  if (lost > 0) builder.notes.push(`Left out ${plural(lost, "damaged event")} of ${source.name}.`);
}
