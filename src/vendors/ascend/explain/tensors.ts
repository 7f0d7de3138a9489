/** The saved tensors of dumps and cores, in the shapes that the program sees. */
import { dtypeOf, findDtype } from "../../../formats/tensor/dtype.js";
import type { StoredTensor } from "../../../formats/tensor/tensor.js";
import type { ReaderInputs } from "../../../platform/reader.js";
import type { StalledCore } from "../dump/core.js";
import type { TensorArgument } from "../dump/fault.js";
import { isBlocked, toLogical } from "../dump/layout.js";
import { operandsOfFailure, readFailures } from "./failures.js";
import { namesOf, storedTensor } from "./operands.js";

function exported(operand: TensorArgument, name: string, notes: string[]): StoredTensor[] {
  const { dtype, dtypeBySize, format, logicalShape, unreadable } = operand;
  if (unreadable) notes.push(`${name} could not be read from the device, so it has no values.`);
  const tensor = storedTensor(operand, name);
  if (!tensor) return [];
  if (dtype && !findDtype(dtype)) notes.push(`${name} is ${dtype}, and is given as bytes.`);
  else if (dtypeBySize) notes.push(`${name} is given as ${dtype}, but its kernel takes any type of that size.`);
  if (!isBlocked(format)) return [tensor];
  const logical = toLogical(tensor, dtypeOf(tensor).bytes, format, logicalShape);
  if (!logical) notes.push(`${name} is given as it is stored, in the ${format} layout.`);
  else if (!logicalShape)
    notes.push(`The dump does not record the logical shape of ${name}, so it keeps the padding of ${format}.`);
  return [logical ?? tensor];
}

function onChip({ kind, id, buffers }: StalledCore, prefix: string): StoredTensor[] {
  const names = namesOf(buffers.map(({ name }) => ({ name })));
  return buffers.map(({ data }, at) => ({
    name: `${prefix}${kind}${id}.${names[at]}`,
    dtype: "uint8",
    shape: [data.size],
    data,
  }));
}

export function savedTensors(inputs: ReaderInputs): { tensors: StoredTensor[]; notes: string[] } {
  const { failures, notes } = readFailures(inputs);
  const dumped = failures.filter(({ dump }) => dump);
  const labels = namesOf(dumped.map(({ fault }) => ({ name: fault.node ?? "dump" })));
  const tensors = dumped.flatMap((failure, at) => {
    // No time or task in the names, so that the dumps of two runs can be compared by name.
    const prefix = dumped.length > 1 ? `${labels[at]}.` : "";
    const operands = operandsOfFailure(failure);
    const names = namesOf(operands);
    return [
      ...operands.flatMap((operand, place) => exported(operand, prefix + names[place], notes)),
      ...(failure.dump?.core?.cores ?? []).flatMap((core) => onChip(core, prefix)),
    ];
  });
  return { tensors, notes };
}
