/** The finding of an out-of-bounds access that the interpreter caught. */
import { findDtype } from "../../formats/tensor/dtype.js";
import { elementCount } from "../../formats/tensor/tensor.js";
import { type Cause, decided, suspected } from "../../model/cause.js";
import { type FindingFields, signatureOf } from "../../model/finding.js";
import type { BufferInfo } from "../../model/tensor.js";
import { formatBytes, plural } from "../../util/units.js";
import type { Overrun, TritonLaunch } from "./launch.js";

const VERBS = { read: "read", write: "wrote", atomic: "updated" };
const OPERATIONS = { read: "load", write: "store", atomic: "atomic" };
const MAX_DISTANCE_IN_ELEMENTS = 100_000;

function describePlace(name: string, buffer: BufferInfo, offset: number, overrun: Overrun): string {
  if (overrun.betweenElements) return `memory that lies between the elements of \`${name}\``;
  const width = findDtype(buffer.dtype)?.bytes ?? overrun.bytes;
  const bytes = offset < 0 ? -offset : offset + overrun.bytes - (buffer.bytes ?? 0);
  const elements = Math.ceil(bytes / width);
  // A run of lanes that starts at the edge is told by its length, and anything else by its distance.
  const distance = elements === 1 ? overrun.lanesOutside : elements;
  const amount = distance <= MAX_DISTANCE_IN_ELEMENTS ? plural(distance, "element") : formatBytes(bytes);
  return `${amount} ${offset < 0 ? "before the start" : "past the end"} of \`${name}\``;
}

/** An older record has only those of the whole launch. */
const indexSourcesOf = (launch: TritonLaunch, overrun: Overrun) =>
  overrun.indexSources ?? launch.interpreter?.indexSources ?? [];

/** Only where no loaded index can have had a part, and the same access also has lanes in bounds. */
function causeOf(launch: TritonLaunch, overrun: Overrun, buffer: BufferInfo | undefined): Cause[] {
  const { lanesInside, lanesOutside: outside, kind: access, masked, argument: name, betweenElements } = overrun;
  if (betweenElements || !buffer?.shape || lanesInside === 0 || indexSourcesOf(launch, overrun).length) return [];
  const lanes = { access, active: lanesInside + outside, outside, masked };
  return [
    decided({
      kind: "missing-bounds-check",
      guard: "mask",
      extent: { name, elements: elementCount(buffer.shape) },
      lanes,
    }),
  ];
}

export function describeOverrun(launch: TritonLaunch, overrun: Overrun): Omit<FindingFields, "vendor"> {
  const { kind, bytes, offset, stack, argument: name } = overrun;
  const argument = name === undefined ? -1 : launch.arguments.findIndex((other) => other.name === name);
  const buffer = launch.arguments[argument]?.buffer;
  const place = name && buffer ? describePlace(name, buffer, Number(offset), overrun) : "far outside all its tensors";
  const buffers = indexSourcesOf(launch, overrun).map((source) => ({ name: source }));
  const suspects = suspected(
    !!overrun.betweenElements && { kind: "not-contiguous", buffer: { name }, strides: buffer?.strides },
    buffers.length > 0 && { kind: "loaded-index", buffers },
    !!overrun.inStorage && { kind: "inside-storage", buffer: { name } },
  );
  return {
    category: "memory-fault",
    summary: `\`${launch.kernel}\` ${VERBS[kind]} ${place}`,
    signature: signatureOf("triton-overrun", launch.kernel, kind, name, stack[0]?.function, stack[0]?.line),
    block: overrun.program,
    stack,
    access: { kind, bytes, space: "global", ...(buffer && { argument, offset }) },
    causes: [...causeOf(launch, overrun, buffer), ...suspects],
    facts: [{ label: "found by", value: "bounds checks in Triton's interpreter", share: "minimal" }],
    advice: [
      `Check the offsets and the mask of this ${OPERATIONS[kind]}, and the shapes and strides that the launch passes.`,
      "A device may not fault on such an access: it then reads or damages whatever lies next to the tensor.",
    ],
  };
}
