/** Memory is saved as the fault left it. This tells which of it is still what an earlier launch read. */
import { type Operation, pointersInto, storageAt, touches } from "../../../../execution/history.js";
import type { ExecutionRecord } from "../../../../execution/record.js";
import { type AddressRange, covers, endOf } from "../../../../util/address-range.js";
import type { EarlierKernels } from "./kernels.js";

const LARGEST_CACHED = 256 << 10;

export type Read = ExecutionRecord["read"];

/** An element whose earlier value has been worked out. */
export interface KnownValue {
  address: bigint;
  value: Buffer;
}

function mayWrite(kernels: EarlierKernels, operation: Operation, range: AddressRange): boolean {
  return touches(operation, range) && kernels.find(operation, pointersInto(operation, range))?.stores.length !== 0;
}

/** The saved bytes of the buffers that `isWanted`. The emulator reads word by word, so a small one is read whole. */
export function memoryAt(record: ExecutionRecord, launch: Operation, isWanted = (_: AddressRange) => true): Read {
  const judged: (AddressRange & { isWanted: boolean; content?: Buffer })[] = [];
  return (address, bytes) => {
    let range = judged.find((each) => covers(each, address));
    const region = range ? undefined : storageAt(record, address, launch);
    if (region) {
      const content = region.bytes <= LARGEST_CACHED ? record.read(region.start, region.bytes) : undefined;
      range = { ...region, content, isWanted: isWanted(region) };
      judged.push(range);
    }
    if (!range?.isWanted || address + BigInt(bytes) > endOf(range)) return undefined;
    const offset = Number(address - range.start);
    return range.content?.subarray(offset, offset + bytes) ?? record.read(address, bytes);
  };
}

/** Gives only buffers that nothing among `since`, the launch and all that may have run after it, can have written. */
export function unchangedMemory(
  record: ExecutionRecord,
  kernels: EarlierKernels,
  launch: Operation,
  since: Operation[],
): Read {
  return memoryAt(record, launch, (range) => !since.some((operation) => mayWrite(kernels, operation, range)));
}

export function withValue(read: Read, { address: start, value }: KnownValue): Read {
  return (address, bytes) => {
    const offset = Number(address - start);
    if (offset >= 0 && offset + bytes <= value.length) return value.subarray(offset, offset + bytes);
    return offset + bytes > 0 && offset < value.length ? undefined : read(address, bytes);
  };
}
