/** What a framework says that a launch was given, which is more than its allocator knows. */
import { findDtype } from "../formats/tensor/dtype.js";
import { covers, endOf } from "../util/address-range.js";
import { hex } from "../util/units.js";
import type { Region } from "./memory-map.js";
import type { LiveTensor } from "./python-file.js";
import { extentOf } from "./tensor-owners.js";

export interface GivenTensor {
  start: bigint;
  name?: string;
  layout?: Pick<LiveTensor, "dtype" | "shape" | "strides">;
}

export function givenAs({ address, name, dtype, shape, strides }: LiveTensor): GivenTensor {
  return { start: BigInt(address), name, layout: { dtype, shape, strides } };
}

function regionOf({ start, name, layout }: GivenTensor, known: Region): Region | undefined {
  const elementBytes = findDtype(layout?.dtype)?.bytes;
  const isSame = known.start === start && known.bounds !== "allocation";
  const buffer = { ...known.buffer, name: name ?? (isSame ? known.buffer.name : undefined) };
  if (!layout || !elementBytes || layout.shape.includes(0)) return isSame && name ? { ...known, buffer } : undefined;
  const range = { start, bytes: extentOf({ ...layout, elementBytes }) };
  if (!covers(known, start) || endOf(range) > endOf(known)) return undefined;
  return { ...range, bounds: "tensor", buffer: { ...buffer, address: hex(start), bytes: range.bytes, ...layout } };
}

/** The region of the tensor that starts at an address, or else of one that holds it, inside the region that is `known`. */
export function givenRegion(tensors: GivenTensor[], address: bigint, known: Region): Region | undefined {
  const regions = tensors.flatMap((tensor) => regionOf(tensor, known) ?? []).filter((each) => covers(each, address));
  return regions.find(({ start }) => start === address) ?? regions[0];
}
