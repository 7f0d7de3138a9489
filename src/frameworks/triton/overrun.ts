/** Words an out-of-bounds access that the interpreter caught. */
import { findDtype } from "../../formats/tensor/dtype.js";
import { elementCount } from "../../formats/tensor/tensor.js";
import { type FindingFields, signatureOf } from "../../model/finding.js";
import type { Cause } from "../../model/kernel.js";
import type { BufferInfo } from "../../model/tensor.js";
import { formatBytes, plural } from "../../util/units.js";
import type { Launch, Overrun } from "./launch.js";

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

/** Only where no loaded index can have had a part, and the same access also has lanes in bounds. */
function causeOf(launch: Launch, overrun: Overrun, buffer: BufferInfo | undefined): Cause | undefined {
  const { lanesInside, lanesOutside, kind, masked, argument } = overrun;
  if (overrun.betweenElements) return undefined;
  if (!buffer?.shape || lanesInside === 0 || launch.interpreter?.indexSources.length) return undefined;
  const lanes = `${lanesOutside} of the ${OPERATIONS[kind]}'s ${lanesInside + lanesOutside} active lanes`;
  const mask = masked ? "its mask lets too many through" : "no mask turns any off";
  const size = plural(elementCount(buffer.shape), "element");
  return {
    kind: "missing-bounds-check",
    text: `\`${argument}\` has ${size}; ${lanes} ${lanesOutside === 1 ? "falls" : "fall"} outside it, and ${mask}`,
  };
}

export function describeOverrun(launch: Launch, overrun: Overrun): Omit<FindingFields, "vendor"> {
  const { kind, bytes, offset, stack, argument: name } = overrun;
  const argument = name === undefined ? -1 : launch.arguments.findIndex((other) => other.name === name);
  const buffer = launch.arguments[argument]?.buffer;
  const place = name && buffer ? describePlace(name, buffer, Number(offset), overrun) : "far outside all its tensors";
  const sources = (launch.interpreter?.indexSources ?? []).map((source) => `\`${source}\``);
  return {
    category: "memory-fault",
    summary: `\`${launch.kernel}\` ${VERBS[kind]} ${place}`,
    signature: signatureOf("triton-overrun", launch.kernel, kind, name, stack[0]?.function, stack[0]?.line),
    block: overrun.program,
    stack,
    access: { kind, bytes, space: "global", ...(buffer && { argument, offset }) },
    cause: causeOf(launch, overrun, buffer),
    facts: [{ label: "found by", value: "bounds checks in Triton's interpreter", share: "minimal" }],
    suspects: [
      ...(overrun.betweenElements
        ? [`The kernel may take \`${name}\` for contiguous, but its strides are (${buffer?.strides?.join(", ")}).`]
        : []),
      ...(sources.length > 0 ? [`The offset may come from an index in ${sources.join(" or ")}.`] : []),
      ...(overrun.inStorage ? [`\`${name}\` is a view, and the access stays in its storage, so it may be meant.`] : []),
    ],
    advice: [
      `Check the offsets and the mask of this ${OPERATIONS[kind]}, and the shapes and strides that the launch passes.`,
      "A device may not fault on such an access: it then reads or damages whatever lies next to the tensor.",
    ],
  };
}
