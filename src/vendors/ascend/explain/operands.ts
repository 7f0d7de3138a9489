/** Joins what the logs, the dump and the kernel's metadata each know of a launch's tensors. */
import { findDtype } from "../../../formats/tensor/dtype.js";
import { elementCount, type StoredTensor } from "../../../formats/tensor/tensor.js";
import { type AiCoreFault, agree, fill, type TensorArgument } from "../dump/fault.js";
import type { KernelJson } from "../dump/kernel-json.js";

/** Each of `known` takes the first of `others` that can be the same tensor; the rest are added. */
function join(known: TensorArgument[], others: TensorArgument[]): TensorArgument[] {
  const left = [...others];
  for (const operand of known) {
    const at = left.findIndex((other) => agree(operand, other, ["slot", "role", "bytes", "address"]));
    if (at >= 0) fill(operand, left.splice(at, 1)[0] ?? {});
  }
  return [...known, ...left];
}

const ROLE_ORDER = [undefined, "input", "output", "workspace", "tiling"];

/** By the word that holds its address, or else next to the tensor before it. */
function assignSlots(operands: TensorArgument[], words: bigint[]): void {
  const taken = new Set(operands.map(({ slot }) => slot));
  let next = 0;
  for (const operand of operands.toSorted((a, b) => ROLE_ORDER.indexOf(a.role) - ROLE_ORDER.indexOf(b.role))) {
    if (operand.slot === undefined) {
      const passed = words.findIndex((word, slot) => word === operand.address && slot >= next && !taken.has(slot));
      while (taken.has(next)) next++;
      operand.slot = passed >= 0 ? passed : next;
      taken.add(operand.slot);
    }
    next = operand.slot + 1;
  }
}

/** Optional tensors may or may not have a slot, so the metadata counts only if every role falls in its place. */
function addMetadata(operands: TensorArgument[], { slots }: KernelJson): void {
  const tensors = operands.filter(({ role }) => role !== "workspace" && role !== "tiling");
  const declared = ({ slot }: TensorArgument) => slots[slot ?? -1];
  if (!tensors.every((operand) => !operand.role || !operand.bytes || declared(operand)?.role === operand.role)) return;
  for (const operand of tensors) {
    const { name, role, ...type } = declared(operand) ?? {};
    fill(operand, { name, role, ...(operand.dtype === undefined && type) });
  }
}

/** `saved` are those of the dump or core. The result is in the order of the argument block. */
export function operandsOf(fault: AiCoreFault, saved: TensorArgument[] = [], info?: KernelJson): TensorArgument[] {
  const loaded = fault.operands.filter(({ address }) => address !== undefined);
  const copies = (operands: TensorArgument[]) => operands.map((operand) => ({ ...operand }));
  const operands = join(copies(saved), join(copies(loaded), copies(fault.described)));
  const words = argumentWords(fault);
  assignSlots(operands, words);
  if (info) addMetadata(operands, info);
  for (const operand of operands) {
    const address = operand.address ?? words[operand.slot ?? -1];
    if (address && fault.unreadable.includes(address)) Object.assign(operand, { unreadable: true, data: undefined });
    operand.bytes ??= bytesNeeded(operand);
  }
  return operands.sort((a, b) => (a.slot ?? 0) - (b.slot ?? 0));
}

export function argumentWords({ argumentsBefore, argumentsAfter }: AiCoreFault): bigint[] {
  return argumentsBefore.length > 0 ? argumentsBefore : argumentsAfter;
}

export function bytesNeeded({ dtype, shape }: TensorArgument): number | undefined {
  const bytes = findDtype(dtype)?.bytes;
  return shape && bytes && Number.isSafeInteger(elementCount(shape) * bytes) ? elementCount(shape) * bytes : undefined;
}

/** A name for each: the kernel's own, or "input1", "output0", "workspace". */
export function namesOf(operands: TensorArgument[]): string[] {
  const bases = operands.map(({ name, role, slot }) => name ?? role ?? `argument${slot}`);
  const seen = new Map<string, number>();
  return bases.map((base) => {
    const ordinal = seen.get(base) ?? 0;
    seen.set(base, ordinal + 1);
    if (base === "input" || base === "output") return `${base}${ordinal}`;
    return bases.indexOf(base) === bases.lastIndexOf(base) ? base : `${base}.${ordinal}`;
  });
}

/** Its saved bytes in their stored shape, or as flat elements or bytes where the shape or the type is not known. */
export function storedTensor(operand: TensorArgument, name: string): StoredTensor | undefined {
  const { data, shape } = operand;
  if (!data) return undefined;
  const { name: dtype, bytes: width } = findDtype(operand.dtype) ?? { name: "uint8", bytes: 1 };
  const bytes = operand.bytes ?? data.size;
  const fits = shape && (bytesNeeded(operand) ?? Number.POSITIVE_INFINITY) <= bytes;
  return { name, dtype, shape: fits ? shape : [Math.floor(bytes / width)], data };
}
