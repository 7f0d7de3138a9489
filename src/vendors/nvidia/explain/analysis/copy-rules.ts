/** The rules that a bulk copy must keep, apart from staying in its buffer. */

import { type Claim, decided } from "../../../../model/cause.js";
import type { Copy } from "../../../../model/copy.js";
import { sole } from "../../../../util/lists.js";
import { hex } from "../../../../util/units.js";
import { WINDOW_BYTES } from "../../isa/emulator/launch.js";
import { ancestorsOf, originalOf, wordOf } from "../../isa/emulator/provenance.js";
import type { LaneValue } from "../../isa/emulator/value.js";
import { wordWith } from "../../isa/emulator/what-if.js";
import { BOX_ALIGNMENT, type Dimension, MAP_ALIGNMENT, type TensorMap } from "../../isa/tensor-map.js";
import { elementsAmong } from "./blame.js";
import type { BulkCopy } from "./bulk-copy.js";
import { scalarOf } from "./chain.js";
import type { Context } from "./context.js";
import { placeAt } from "./place.js";
import { pointerOf } from "./pointer.js";
import { pointerCause } from "./pointer-cause.js";
import type { AdvisedCause, Diagnosis, LoadedElement } from "./site.js";

const ALIGNMENT = { box: BOX_ALIGNMENT, map: MAP_ALIGNMENT, tile: 128, plainTile: 16, mbarrier: 8 };

/** What is wrong with one execution of a copy. */
export interface Violation extends Pick<Diagnosis, "access" | "phrase"> {
  found?: AdvisedCause;
}
type Rule = (context: Context, copy: BulkCopy) => Violation | undefined;

const advised = (claim: Claim, advice: string, element?: LoadedElement): AdvisedCause => ({
  cause: decided(claim),
  advice,
  element,
});

export const kindOf = ({ access: { step, use } }: BulkCopy) => step.instruction.bulk?.tensor?.kind ?? use.kind;

/** With its dimensions in the order of a tensor's shape. */
export function describeMap({ dtype, dimensions }: TensorMap): Copy {
  const listOf = (field: keyof Dimension) => dimensions.map((dimension) => dimension[field]).reverse();
  return { dtype: dtype.name, shape: listOf("size"), strides: listOf("stride"), box: listOf("box") };
}

export function describeCopy(context: Context, { placed, bytes, coordinates }: BulkCopy): Copy {
  const isKnown = coordinates.length > 0 && coordinates.every((each) => wordOf(each) !== undefined);
  const scalars = coordinates.map((each) => scalarOf(context, originalOf(each), String(wordOf(each))));
  const map = placed?.map && describeMap(placed.map);
  return {
    bytes,
    map: placed?.isWritten ? undefined : placed?.name,
    ...map,
    coordinates: isKnown ? scalars.reverse() : undefined,
  };
}

/** The one loaded element without which a word would be right. */
function elementBehind(context: Context, word: LaneValue, isRight: (word: number) => boolean) {
  const mending = elementsAmong({ context }, ancestorsOf([word])).filter(({ load }) => {
    const without = wordWith(word, [[load, 0]]);
    return without !== undefined && isRight(without);
  });
  return sole(mending)?.element;
}

const mapPointer: Rule = (context, { access, lane, placed }) => {
  if (placed?.address === undefined) return undefined;
  const pointer = pointerOf(context, access, lane);
  const found = pointer && pointerCause(context, pointer, placed.address);
  if (!found) return undefined;
  const advice =
    found.cause.kind === "host-pointer"
      ? "Pass the tensor map by value, as a `const __grid_constant__ CUtensorMap`, or copy it to the device."
      : found.advice;
  return { ...placeAt(context, access.use, "global", placed.address, pointer), found: { ...found, advice } };
};

const mapAlignment: Rule = (context, copy) => {
  const bytes = Number((copy.placed?.address ?? 0n) % BigInt(ALIGNMENT.map));
  if (bytes === 0) return undefined;
  const claim = { kind: "misaligned-offset", access: "read", alignment: ALIGNMENT.map, bytes, part: "map" } as const;
  const advice = "Put each tensor map at a multiple of 64 bytes, in a workspace and in a struct too.";
  return { found: advised({ ...claim, copy: { map: describeCopy(context, copy).map } }, advice) };
};

const mapContent: Rule = (context, copy) => {
  const { content, map, name, isWritten } = copy.placed ?? {};
  if (isWritten && !context.site.warp) return undefined;
  const { rank, mode } = copy.access.step.instruction.bulk?.tensor ?? {};
  if (content?.length && content.every((byte) => byte === 0)) {
    const advice = "Check that cuTensorMapEncodeTiled succeeded, and that the map was copied here before the launch.";
    return { found: advised({ kind: "bad-tensor-map", copy: { map: name } }, advice) };
  }
  if (!map || mode !== "tiled" || map.dimensions.length === rank) return undefined;
  const advice = "Encode the map with the rank that the copy uses, or check that the maps are in the kernel's order.";
  return { found: advised({ kind: "bad-tensor-map", copy: describeCopy(context, copy), count: rank }, advice) };
};

const boxAlignment: Rule = (context, copy) => {
  const { placed: { map } = {}, coordinates: [column] = [] } = copy;
  const word = column && wordOf(column);
  if (!map || !column || word === undefined || map.isInterleaved) return undefined;
  const multiple = ALIGNMENT.box / map.dtype.bytes;
  if (word % multiple === 0) return undefined;
  const element = elementBehind(context, column, (other) => other % multiple === 0);
  const claim: Claim = {
    ...{ kind: "misaligned-offset", access: kindOf(copy), alignment: ALIGNMENT.box, part: "box" },
    ...{ element: element?.operand, value: String(word * map.dtype.bytes), copy: describeCopy(context, copy) },
  };
  const advice = `Keep the innermost coordinate a multiple of ${multiple}: pad the data to that, or move the unaligned part with ordinary loads and stores.`;
  return { access: { kind: kindOf(copy), space: "global" }, found: advised(claim, advice, element) };
};

/** Only a load is clipped below. */
const storeCoordinates: Rule = (context, copy) => {
  const negative = copy.coordinates.find((each) => (wordOf(each) ?? 0) < 0);
  if (!negative || kindOf(copy) === "read") return undefined;
  const element = elementBehind(context, negative, (other) => other >= 0);
  const claim: Claim = { kind: "bad-index", element: element?.operand, copy: describeCopy(context, copy) };
  const advice = "Skip the store when a coordinate is negative, or move the part that is inside with ordinary stores.";
  return { access: { kind: kindOf(copy), space: "global" }, found: advised(claim, advice, element) };
};

function sharedAlignment(context: Context, copy: BulkCopy, part: "tile" | "mbarrier"): Violation | undefined {
  const isTensor = copy.access.step.instruction.bulk?.tensor !== undefined;
  const laneValue = part === "tile" ? copy.tile : copy.barrier;
  const alignment = part === "tile" && !isTensor ? ALIGNMENT.plainTile : ALIGNMENT[part];
  const address = ((laneValue && wordOf(laneValue)) ?? 0) % WINDOW_BYTES;
  if (address % alignment === 0) return undefined;
  const access = kindOf(copy) === "read" ? "write" : "read";
  const claim = { kind: "misaligned-offset", access, alignment, bytes: address % alignment, part } as const;
  const advice = `Declare it \`alignas(${alignment})\`, and round up its offset in dynamic shared memory and the size of each stage.`;
  return {
    ...placeAt(context, { kind: access }, "shared", BigInt(address), undefined),
    found: advised({ ...claim, copy: describeCopy(context, copy) }, advice),
  };
}

const sharedBounds: Rule = (context, copy) => {
  const { sharedBytes } = context.site;
  const start = copy.tile && wordOf(copy.tile);
  if (start === undefined || !copy.bytes || !sharedBytes || (start % WINDOW_BYTES) + copy.bytes <= sharedBytes)
    return undefined;
  const kind = kindOf(copy) === "read" ? "write" : "read";
  const claim: Claim = {
    ...{ kind: "missing-bounds-check", guard: "bounds check", copy: describeCopy(context, copy) },
    reached: { unit: "byte", value: String((start % WINDOW_BYTES) - context.sharedStart) },
    extent: { shared: true, bytes: sharedBytes - context.sharedStart },
  };
  const advice = "Launch with shared memory for every stage and its padding, or check the size of the copy.";
  const { access, phrase } = placeAt(context, { kind }, "shared", BigInt(Math.max(start % WINDOW_BYTES, sharedBytes)));
  return { access: { ...access, address: hex(start % WINDOW_BYTES) }, phrase, found: advised(claim, advice) };
};

const tileAlignment: Rule = (context, copy) => sharedAlignment(context, copy, "tile");
const barrierAlignment: Rule = (context, copy) => sharedAlignment(context, copy, "mbarrier");

const RULES: Partial<Record<Context["site"]["fault"], Rule[]>> = {
  address: [mapPointer, sharedBounds, mapContent],
  misaligned: [mapAlignment, tileAlignment, barrierAlignment],
  other: [mapContent, boxAlignment, storeCoordinates, sharedBounds],
};

/** The first rule that it breaks, of those that give this kind of fault. */
export function brokenRule(context: Context, copy: BulkCopy): Violation | undefined {
  for (const rule of RULES[context.site.fault] ?? []) {
    const violation = rule(context, copy);
    if (violation) return violation;
  }
  return undefined;
}
