/** Memory is saved as the fault left it. This tells which of it is still what an earlier launch read. */
import { type Operation, pointersInto, storageAt, touches } from "../../../../execution/history.js";
import type { ExecutionRecord } from "../../../../execution/record.js";
import { type AddressRange, covers, endOf } from "../../../../util/address-range.js";
import type { EarlierKernels } from "./kernels.js";

export type Read = ExecutionRecord["read"];

/** An element whose earlier value has been worked out. */
export interface KnownValue {
  address: bigint;
  value: Buffer;
}

function mayWrite(kernels: EarlierKernels, operation: Operation, range: AddressRange): boolean {
  return touches(operation, range) && kernels.find(operation, pointersInto(operation, range))?.stores.length !== 0;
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
    const region = range ? undefined : storageAt(record, address, launch);
    if (region) {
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
