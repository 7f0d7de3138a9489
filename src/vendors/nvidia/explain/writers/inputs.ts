/** Memory is saved as the fault left it. This tells which of it is still what an earlier launch read. */
import { type Operation, targetOf } from "../../../../execution/history.js";
import { pointersOf } from "../../../../execution/pointers.js";
import type { ExecutionRecord } from "../../../../execution/record.js";
import { type AddressRange, covers, endOf } from "../../../../util/address-range.js";
import type { EarlierKernels } from "./kernels.js";

export type Read = ExecutionRecord["read"];

/** An element whose earlier value has been worked out. */
export interface KnownValue {
  address: bigint;
  value: Buffer;
}

/** Not even its pointers are known. */
export const isUnseen = ({ parameters, transfer }: Operation): boolean => !parameters || transfer?.kind === "unknown";

export function overlaps(a: AddressRange, b: AddressRange): boolean {
  return a.start < endOf(b) && b.start < endOf(a);
}

function mayWrite(kernels: EarlierKernels, operation: Operation, range: AddressRange): boolean {
  if (isUnseen(operation)) return true;
  if (operation.transfer) return overlaps(targetOf(operation.transfer), range);
  const pointers = pointersOf(operation).filter((pointer) => covers(range, pointer));
  return pointers.length > 0 && kernels.find(operation, pointers)?.stores.length !== 0;
}

/** Gives only buffers that nothing among `since`, the launch and all that may have run after it, can have written. */
export function unchangedMemory(
  record: ExecutionRecord,
  kernels: EarlierKernels,
  launch: Operation,
  since: Operation[],
): Read {
  const judged: (AddressRange & { isUnchanged: boolean })[] = [];
  return (address, bytes) => {
    let range = judged.find((each) => covers(each, address));
    const region = range ? undefined : record.regionAt(address, launch);
    if (region?.saved) {
      range = { ...region, isUnchanged: !since.some((operation) => mayWrite(kernels, operation, region)) };
      judged.push(range);
    }
    return range?.isUnchanged && address + BigInt(bytes) <= endOf(range) ? record.read(address, bytes) : undefined;
  };
}

export function withValue(read: Read, { address: start, value }: KnownValue): Read {
  return (address, bytes) => {
    const offset = Number(address - start);
    if (offset >= 0 && offset + bytes <= value.length) return value.subarray(offset, offset + bytes);
    return offset + bytes > 0 && offset < value.length ? undefined : read(address, bytes);
  };
}
