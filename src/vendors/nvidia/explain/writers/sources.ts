/** What a stored value was made from: one element, and the kernel's arguments. */
import { isPointerType } from "../../../../execution/types.js";
import type { Dtype } from "../../../../formats/tensor/dtype.js";
import type { Name, Scalar } from "../../../../model/operands.js";
import { groupBy, sole, uniqueBy } from "../../../../util/lists.js";
import { ancestorsOf, closureOf, inputsOf, originalOf, sourcesOf, wordOf } from "../../isa/emulator/provenance.js";
import { hasLane, inLane, type LaneValue, type MemoryAccess, TAINT } from "../../isa/emulator/value.js";
import { dtypeAt, nameOf } from "../analysis/element.js";
import { otherHalf, parameterOf, pointerOf, joined as wideWord } from "../analysis/pointer.js";
import type { Place, Store } from "./find-store.js";

const MOST = { scalars: 2, words: 4000, decisions: 64, loads: 64 };

export interface Source extends Place {
  /** Absent where neither the tensor nor the kernel's declaration tells. */
  dtype?: Dtype;
  /** The kernel's pointer to its buffer, and the kernel's name for that. */
  pointer?: bigint;
  name?: Name["name"];
  /** As the emulated launch read it. */
  words: (number | undefined)[];
}

export interface Making {
  /** The stored words are those that were loaded, or are an argument. */
  isCopy: boolean;
  /** No float went into them. */
  isInteger: boolean;
  source?: Source;
  scalars: Scalar[];
}

type Load = { access: MemoryAccess; word: number; laneValue: LaneValue };

function loadsAmong(laneValues: LaneValue[]): Load[] {
  return laneValues.flatMap((laneValue) => {
    const { origin } = laneValue.value;
    return origin.kind === "loaded" && hasLane(origin.access.known, laneValue.lane) ? { ...origin, laneValue } : [];
  });
}

function sourcesAmong({ context }: Store, loads: Load[]): Source[] {
  const places = loads.slice(0, MOST.loads).map(({ access, word, laneValue }) => {
    const pointer = pointerOf(context, access, laneValue.lane);
    const dtype = dtypeAt(context, pointer);
    const loaded = Math.min(access.use.bytes ?? 4, 4);
    const high = otherHalf(context, laneValue, word % 2 ? "low" : "high");
    const isWide = dtype ? dtype.bytes === 8 : loads.some((other) => other.laneValue.value === high?.value);
    // One word may hold several elements.
    const isWhole = dtype === undefined || dtype.bytes >= loaded;
    const halves = isWide && high ? (word % 2 ? [high, laneValue] : [laneValue, high]) : [laneValue];
    return {
      address: access.exactAddress(laneValue.lane) + BigInt(4 * (isWide ? word & ~1 : word)),
      bytes: isWide ? 8 : loaded,
      dtype: isWhole && (dtype?.bytes ?? 0) <= (isWide ? 8 : loaded) ? dtype : undefined,
      pointer: pointer?.value,
      name: pointer && pointer.field === 0 ? nameOf(context, pointer).name : undefined,
      words: halves.map(wordOf),
    };
  });
  return [...groupBy(places, ({ address }) => String(address)).values()].map(([first]) => first);
}

/** Of several integers, one that is by itself at least half of the result, where the rest are not. */
function dominant(sources: Source[], { words: [result] }: Store): Source | undefined {
  const size = Math.abs((result && wordOf(result)) ?? Number.NaN);
  const sizes = sources.map(({ dtype, words: [low] }) => (dtype?.float ? Number.NaN : Math.abs(low ?? Number.NaN)));
  return sizes.some(Number.isNaN) ? undefined : sole(sources.filter((_, at) => 2 * (sizes[at] ?? 0) > size));
}

/** A search or a comparison makes its result of constants. What chose them is the element that is the thread's own. */
function decidingLoads({ words, access, lane }: Store): Load[] {
  const conditions: LaneValue[] = [];
  for (let decision = access.decisions; decision && conditions.length < MOST.decisions; decision = decision.previous) {
    if (hasLane(decision.lanes, lane)) conditions.push(...decision.conditions.map(({ value }) => ({ value, lane })));
  }
  const isOwn = ({ access: load, laneValue }: Load): boolean =>
    (load.taint & TAINT.loads) === 0 &&
    ancestorsOf(inLane(load.parts, laneValue.lane), sourcesOf).some(({ value }) => value.origin.kind === "special");
  return loadsAmong(closureOf([...words, ...conditions], inputsOf, MOST.words)).filter(isOwn);
}

function scalarsAmong({ context }: Store, ancestors: LaneValue[]): Scalar[] {
  const scalars = ancestors.flatMap((laneValue) => {
    const parameter = parameterOf(context, laneValue);
    const { name, type = "", bytes = 0, within } = parameter ?? {};
    if (!name || bytes > 8 || within !== 0 || isPointerType(type) || /float|double|fp?\d\d/.test(type)) return [];
    const high = bytes === 8 ? otherHalf(context, laneValue, "high") : undefined;
    const value = high ? BigInt.asIntN(64, wideWord(laneValue, high) ?? 0n) : wordOf(laneValue);
    return bytes >= 4 && type ? { name, constant: String(value) } : [];
  });
  const distinct = uniqueBy(scalars, ({ name }) => name);
  return distinct.length <= MOST.scalars ? distinct : [];
}

export function makingOf(store: Store): Making {
  const ancestors = ancestorsOf(store.words);
  const data = sourcesAmong(store, loadsAmong(ancestors));
  const isOpaque = ancestors.some(({ value }) => /opaque|moved/.test(value.origin.kind));
  const deciding = data.length > 0 || isOpaque ? [] : sourcesAmong(store, decidingLoads(store));
  const first = store.words[0] && originalOf(store.words[0]).value.origin.kind;
  return {
    isCopy: first === "loaded" || (first === "constant" && deciding.length === 0),
    isInteger:
      data.length > 0 && !isOpaque && ancestors.every(({ value }) => !/float|double/.test(value.source?.unit ?? "")),
    source: sole(data) ?? sole(deciding) ?? dominant(data, store),
    scalars: scalarsAmong(store, ancestors),
  };
}
