/** A bulk copy that leaves its buffer. The hardware clips a box to its map, so it is the map that is wrong. */
import { type Claim, decided } from "../../../../model/cause.js";
import { type AddressRange, covers, endOf } from "../../../../util/address-range.js";
import { FAULT_PAGE_BYTES } from "../../dump/fault-record.js";
import { COST } from "../../isa/emulator/budget.js";
import { wordOf } from "../../isa/emulator/provenance.js";
import { hasLane, Value } from "../../isa/emulator/value.js";
import { rowsOfBox, spanOf, type TensorMap } from "../../isa/tensor-map.js";
import { extentOf, validRangeOf } from "./address-expression.js";
import type { BulkCopy, PlacedMap } from "./bulk-copy.js";
import { type Context, isUsable } from "./context.js";
import { describeCopy, kindOf, type Violation } from "./copy-rules.js";
import { placeAt } from "./place.js";
import { type Pointer, pointerOf } from "./pointer.js";
import { pointerCause } from "./pointer-cause.js";
import type { AdvisedCause } from "./site.js";
import { PAGE_BYTES } from "./validity.js";

const ENCODE_AGAIN =
  "A tensor map keeps the address that it was encoded with. Encode it again whenever its tensor is replaced, also where a cache or a CUDA graph holds the map.";
const TRUE_SIZES =
  "Give the map the tensor's true sizes and strides: the hardware then clips each box, and no rounding up is needed. If they were true once, the map is stale.";

/** The map's address, named after the argument that points there, or else after the one that holds the map. */
function pointerIn(context: Context, { name, address: place }: PlacedMap, { address }: TensorMap): Pointer {
  const { parameters, parameterBytes } = context.site;
  const isIt = ({ offset, bytes }: { offset: number; bytes: number }) =>
    bytes === 8 && offset + 8 <= (parameterBytes?.length ?? 0) && parameterBytes?.readBigUInt64LE(offset) === address;
  const passed = parameters.findIndex(isIt);
  const holder =
    place === undefined ? { argument: name.argument, field: name.field } : passed >= 0 && { argument: passed };
  const word = { value: Value.unknown(), lane: 0 };
  return { low: word, high: word, value: address, region: context.regionAt(address), ...holder };
}

const firstFrom = (range: AddressRange, least: bigint): bigint => (covers(range, least) ? least : range.start);

/** The first address of these ranges that faults: on the page that the hardware recorded, or else in no mapped page. */
function faultingAddress(context: Context, ranges: AddressRange[], { region }: Pointer): bigint | undefined {
  context.budget.spend(COST.visitedNode * ranges.length);
  const page = context.site.page?.start;
  if (page !== undefined) {
    const range = ranges.find((each) => each.start < page + FAULT_PAGE_BYTES && endOf(each) > page);
    return range && firstFrom(range, page);
  }
  if (!context.site.regionAt) return undefined;
  const unit = BigInt(PAGE_BYTES);
  const mappedEnd = region && isUsable(region) ? ((endOf(region) + unit - 1n) / unit) * unit : 0n;
  const outside = ranges.filter((range) => endOf(range) > mappedEnd);
  const starts = outside.map((range) => firstFrom(range, mappedEnd));
  return starts.find((address) => !context.liveRangeAt(Number(address)));
}

function mapCause(context: Context, copy: BulkCopy, map: TensorMap, pointer: Pointer): AdvisedCause | undefined {
  const stale = pointerCause(context, pointer);
  if (stale) return stale.cause.kind === "use-after-free" ? { ...stale, advice: ENCODE_AGAIN } : stale;
  if (!pointer.region) return undefined;
  const validRange = validRangeOf(context, "global", pointer);
  const [needed, available] = [spanOf(map), Number(validRange.limit)];
  if (needed <= available) return undefined;
  const extent = extentOf({ context, pointer, space: "global", validRange });
  const claim: Claim = { kind: "bad-tensor-map", copy: describeCopy(context, copy), extent, needed, available };
  return { cause: decided(claim), advice: TRUE_SIZES };
}

function boxOverrun(context: Context, copy: BulkCopy, placed: PlacedMap, map: TensorMap): Violation | undefined {
  const coordinates = copy.coordinates.flatMap((each) => wordOf(each) ?? []);
  const pointer = pointerIn(context, placed, map);
  const whole = { start: map.address, bytes: spanOf(map) };
  const isSound = pointer.region && isUsable(pointer.region) && covers(pointer.region, endOf(whole) - 1n);
  if (isSound || (copy.coordinates.length > 0 && coordinates.length !== map.dimensions.length)) return undefined;
  const isBoxKnown = coordinates.length > 0;
  const address = faultingAddress(context, isBoxKnown ? rowsOfBox(map, coordinates) : [whole], pointer);
  if (address === undefined) return undefined;
  const { access, phrase } = placeAt(context, { kind: kindOf(copy) }, "global", address, pointer);
  return { access, phrase, found: mapCause(context, copy, map, pointer) };
}

/** One that starts outside its buffer has a bad index, like any other access. */
function tailOverrun(context: Context, copy: BulkCopy): Violation | undefined {
  const { access, lane, bytes } = copy;
  const pointer = access.operand.space === "global" && hasLane(access.known, lane) && pointerOf(context, access, lane);
  if (!pointer || !bytes) return undefined;
  const start = access.exactAddress(lane);
  const address = faultingAddress(context, [{ start, bytes }], pointer);
  if (address === undefined) return undefined;
  const place = placeAt(context, { kind: access.use.kind }, "global", address, pointer);
  if (!pointer.region || !isUsable(pointer.region) || !covers(pointer.region, start)) return place;
  const validRange = validRangeOf(context, "global", pointer);
  const claim: Claim = {
    ...{ kind: "missing-bounds-check", guard: "bounds check", copy: { bytes } },
    reached: { unit: "byte", value: place.access.offset ? String(BigInt(place.access.offset) - address + start) : "" },
    extent: { ...extentOf({ context, pointer, space: "global", validRange }), bytes: pointer.region.bytes },
  };
  const advice = "A plain bulk copy is not clipped. Shorten the last one to what is left, or pad the buffer.";
  return { ...place, found: { cause: decided(claim), advice } };
}

/** With no `coordinates`, it asks whether any box of the map could. */
export function overrunOf(context: Context, copy: BulkCopy): Violation | undefined {
  if (context.site.fault !== "address" || context.site.outOfRange) return undefined;
  const { placed, access } = copy;
  const tensor = access.step.instruction.bulk?.tensor;
  if (!tensor) return tailOverrun(context, copy);
  if (!placed?.map) return undefined;
  return boxOverrun(context, tensor.mode === "tiled" ? copy : { ...copy, coordinates: [] }, placed, placed.map);
}
