/** The trail of a bad value, in words. The first step's "it" is the bad element, and each later one's the source before. */
import type { Frame } from "../model/common.js";
import { userFrame } from "../model/frames.js";
import { briefKernelName } from "../model/kernel.js";
import { describeName } from "../model/operands.js";
import { COPY_NAMES, type Writer, type WriterStep, type WriterText } from "../model/writers.js";
import { formatBytes } from "../util/units.js";
import { joined } from "../util/words.js";
import { describeElement, describeScalar } from "./operands.js";
import { describeFrame, placeOf } from "./phrases.js";

function subjectOf({ kind, name }: Writer): string {
  if (kind === "kernel") return `\`${briefKernelName(name.replaceAll("(anonymous namespace)::", ""))}\``;
  return kind === "fill" ? "a memset" : name === COPY_NAMES.fromHost ? "a copy from the host" : "a copy";
}

function describeSource({ source, writer }: WriterStep): string | undefined {
  if (!source) return undefined;
  const { name, index } = source;
  const place = index.length === 0 ? "an element" : `element ${index.length > 1 ? `[${index.join(", ")}]` : index}`;
  const which =
    name === undefined ? `${place} of its ${writer?.kind === "copy" ? "source" : "input"}` : describeElement(source);
  return source.value === undefined ? which : `${which} (${source.value})`;
}

/** "it", or "the float32 2". */
function describeWritten({ dtype, value }: WriterStep): string {
  if (value === undefined) return dtype ? `a ${dtype} there` : "it";
  return `${dtype ? `the ${dtype} ` : ""}${value} there`;
}

function describeWrite(step: WriterStep, { kind }: Writer): string {
  const { made, scalars = [], count } = step;
  const what = describeWritten(step);
  const inputs = [describeSource(step) ?? [], scalars.map(describeScalar)].flat().join(" and ");
  if (kind === "fill") return `set ${what}`;
  if (kind === "copy") return `brought ${what}${inputs ? ` from ${inputs}` : count ? `, as its element ${count}` : ""}`;
  if (made === "kept") return "wrote it back unchanged";
  if (made === "counted") return "changed it with an atomic";
  if (!inputs) return `stored ${what}`;
  if (what !== "it") return `stored ${what}, from ${inputs}`;
  return `${made === "copied" ? "took" : "computed"} it from ${inputs}`;
}

function describeFlaw({ flaw, buffer, bytes = 0 }: WriterStep): string | undefined {
  const unordered = "; it was enqueued later, on another stream, and did not wait for the reader";
  const distance =
    bytes < 0 ? `${formatBytes(-bytes)} before the start` : `${bytes ? formatBytes(bytes) : "just"} past the end`;
  const clauses = {
    overrun: `, ${distance} of its own buffer${buffer?.name ? `, ${describeName(buffer)}` : ""}`,
    overtook: unordered,
    reused: `, for a new tensor in the same memory${unordered}`,
    leftover: ", for an earlier owner of the memory",
    replaced: ", and something has overwritten it since",
    "host-changed": ", from pinned memory that held another value when the copy was enqueued",
    unawaited: undefined,
  };
  return flaw && clauses[flaw];
}

function describePartial(partial: Writer, isLater: boolean): string {
  const place = placeOf(userFrame(partial.stack) ?? {});
  return `; ${isLater ? "since then " : ""}${subjectOf(partial)}${place && ` from \`${place}\``} wrote to that buffer, but not to this element`;
}

function describeStep(step: WriterStep): string {
  const { writer, flaw, partial } = step;
  const act = !writer
    ? "no recorded kernel, copy or fill has written it since its memory was allocated"
    : flaw === "unawaited"
      ? `${subjectOf(writer)} was to write it, on another stream, and the reader did not wait for that`
      : `${subjectOf(writer)} ${describeWrite(step, writer)}`;
  return joined([act, describeFlaw(step), partial && describePartial(partial, writer !== undefined)], "");
}

export function describeTrail(steps: WriterStep[]): WriterText[] {
  return steps.map((step) => {
    const { writer, at, inGraph, flaw } = step;
    const fields = {
      text: describeStep(step),
      ...{ from: userFrame(writer?.stack), at, inGraph },
      flawed: !writer || (flaw !== undefined && flaw !== "leftover") || undefined,
      source: describeSource(step),
    };
    return { text: fields.text, ...Object.fromEntries(Object.entries(fields).filter(([, field]) => field)) };
  });
}

/** A step's lines, each with its label: the kernel's own, and the host's. */
export function trailPlaces({ at, from, inGraph }: WriterText): { label: string; frame: Frame }[] {
  return [
    ...(at ? [{ label: `at ${placeOf(at)}`, frame: at }] : []),
    ...(from ? [{ label: `${inGraph ? "captured " : ""}from ${describeFrame(from)}`, frame: from }] : []),
  ];
}

export const TRAIL_TITLE = "Who wrote it";
