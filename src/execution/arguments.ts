import { decodeExact, formatValue } from "../formats/tensor/dtype.js";
import type { Argument } from "../model/kernel.js";
import { covers } from "../util/address-range.js";
import { hex } from "../util/units.js";
import { pointerWords } from "./pointers.js";
import type { Region } from "./record.js";
import { argumentBytes, type ResolvedLaunch } from "./resolved-launch.js";
import { isPointerType, pointeeType, scalarType } from "./types.js";

const POINTER_BYTES = 8;
/** As a float, a number of 32 bits below this is subnormal or NaN, and so hardly ever is one. */
const LARGEST_PLAIN_INTEGER = 1n << 23n;

/** Bytes of no known type: a small integer in decimal, anything else as its bits. */
function untypedValue(bytes: Buffer): string | undefined {
  if (![1, 2, 4, 8].includes(bytes.length)) return undefined;
  const bits = BigInt(`0x${Buffer.from(bytes).reverse().toString("hex")}`);
  const signed = bytes.length >= 4 ? BigInt.asIntN(8 * bytes.length, bits) : bits;
  return signed > -LARGEST_PLAIN_INTEGER && signed < LARGEST_PLAIN_INTEGER ? String(signed) : hex(bits);
}

function valueText(bytes: Buffer, type: string | undefined): string | undefined {
  if (isPointerType(type) && bytes.length === POINTER_BYTES) return hex(bytes.readBigUInt64LE());
  const dtype = scalarType(type);
  if (dtype?.bytes === bytes.length) return formatValue(decodeExact(bytes, dtype), dtype);
  // A class of one byte is nearly always an empty one, such as a functor, and its byte means nothing.
  return type && bytes.length === 1 ? undefined : untypedValue(bytes);
}

/** The words of a struct that point into known memory. */
function pointersIn(launch: ResolvedLaunch, bytes: Buffer, start: number): Argument["pointers"] {
  const pointers: Argument["pointers"] = [];
  const first = (POINTER_BYTES - (start % POINTER_BYTES)) % POINTER_BYTES;
  for (let offset = first; offset + POINTER_BYTES <= bytes.length; offset += POINTER_BYTES) {
    const address = bytes.readBigUInt64LE(offset);
    const buffer = address > 0n ? launch.regionAt?.(address)?.buffer : undefined;
    // A struct's unused fields and padding often hold stale addresses of the host.
    if (buffer && buffer.state !== "host") pointers.push({ offset, value: hex(address), buffer: { ...buffer } });
  }
  return pointers.length > 0 ? pointers : undefined;
}

/**
 * Memory of no known dtype has the one that the kernel declares for it, if it is all that argument's. An allocation
 * may be a framework's pool, and a pointer to bytes says nothing of what they hold.
 */
function declaredDtype(
  launch: ResolvedLaunch,
  region: Region,
  address: bigint,
  type: string | undefined,
): string | undefined {
  const dtype = pointeeType(type);
  if (!dtype || dtype.bytes === 1 || region.buffer.state !== undefined || region.bytes % dtype.bytes !== 0) {
    return undefined;
  }
  // A framework's kernels move half-precision floats about as integers of the same size.
  if (region.bounds === "block" && /^(?:int16|uint)/.test(dtype.name)) return undefined;
  if (region.buffer.pooled || (region.bounds === "allocation" && address !== region.start)) return undefined;
  const isRival = (other: { type?: string }, index: number) =>
    [...pointerWords(argumentBytes(launch, index) ?? Buffer.alloc(0))].some(
      ([, pointer]) =>
        covers(region, pointer) &&
        (pointeeType(other.type) !== dtype || (region.bounds === "allocation" && pointer !== address)),
    );
  return launch.parameters.some(isRival) ? undefined : dtype.name;
}

function bufferAt(launch: ResolvedLaunch, address: bigint, type: string | undefined): Argument["buffer"] {
  const region = launch.regionAt?.(address);
  return region && { ...region.buffer, dtype: region.buffer.dtype ?? declaredDtype(launch, region, address, type) };
}

export function describeArguments(launch: ResolvedLaunch): Argument[] | undefined {
  const declared = launch.parameters.slice(0, launch.parameters.length - launch.hidden);
  if (declared.length === 0) return undefined;
  return declared.map(({ name, type, offset, implied }, index) => {
    const bytes = argumentBytes(launch, index);
    if (!bytes) return { name, type };
    if (bytes.length > POINTER_BYTES) return { name, type, pointers: pointersIn(launch, bytes, offset) };
    const mayPoint = bytes.length === POINTER_BYTES && scalarType(type)?.float === undefined;
    const buffer = mayPoint ? bufferAt(launch, bytes.readBigUInt64LE(), type) : undefined;
    return { name, type, value: valueText(bytes, type), buffer, implied };
  });
}
