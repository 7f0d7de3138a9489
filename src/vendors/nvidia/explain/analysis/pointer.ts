/** Finds the pointer that an address was derived from. */
import type { Parameter } from "../../../../execution/kernel-code.js";
import type { Region } from "../../../../execution/record.js";
import { wordsIn } from "../../../../formats/bytes.js";
import { COST } from "../../isa/emulator/budget.js";
import { ADDRESS_BANK } from "../../isa/emulator/launch.js";
import { ancestorsOf, type Loaded, operandsOf, wordOf } from "../../isa/emulator/provenance.js";
import type { LaneValue, MemoryAccess } from "../../isa/emulator/value.js";
import type { Context } from "./context.js";

export interface Pointer {
  low: LaneValue;
  high: LaneValue;
  /** Absent when a failed load has overwritten a half of it. */
  value?: bigint;
  /** The argument that is it, or the struct that holds it. */
  argument?: number;
  /** Its place in that struct. */
  field?: number;
  /** The load that gave it, if it came from memory. */
  load?: Loaded;
  region?: Region;
}

/** The argument whose bytes a word of constant memory is. */
export function parameterOf(
  { site }: Context,
  { value: { origin } }: LaneValue,
): (Parameter & { argument: number; within: number }) | undefined {
  if (origin.kind !== "constant" || origin.bank !== 0 || site.parameterBase === undefined) return undefined;
  const at = origin.offset - site.parameterBase;
  const argument = site.parameters.findIndex(({ offset, bytes }) => at >= offset && at < offset + bytes);
  const parameter = site.parameters[argument];
  return parameter && { ...parameter, argument, within: at - parameter.offset };
}

/** The other half of a word that may be part of a 64-bit argument or load. */
export function otherHalf(
  { launch }: Context,
  { value: { origin }, lane }: LaneValue,
  wanted: "low" | "high",
): LaneValue | undefined {
  const position = origin.kind === "constant" ? origin.offset / 4 : origin.kind === "loaded" ? origin.word : undefined;
  if (position === undefined || position % 2 !== (wanted === "low" ? 1 : 0)) return undefined;
  const value =
    origin.kind === "loaded"
      ? origin.access.loaded[position ^ 1]
      : origin.kind === "constant" && launch.constant(origin.bank, 4 * (position ^ 1));
  return value ? { value, lane } : undefined;
}

export function joined(low: LaneValue, high: LaneValue): bigint | undefined {
  const [bottom, top] = [wordOf(low), wordOf(high)];
  return bottom === undefined || top === undefined ? undefined : (BigInt(top >>> 0) << 32n) | BigInt(bottom >>> 0);
}

/** The operands that an instruction adds, unscaled, to a high word. A pointer can be only one of these. */
function addendsOf(laneValue: LaneValue): LaneValue[] {
  const { origin } = laneValue.value;
  if (origin.kind !== "computed") return [];
  const { name, modifiers, inputs } = origin.step.instruction;
  const at = (...positions: number[]): LaneValue[] =>
    positions.flatMap((position) => {
      const value = origin.inputs[position];
      return value && !inputs[position]?.negate ? [{ value, lane: laneValue.lane }] : [];
    });
  if (name === "LEA") return at(1);
  if (name === "IMAD" && (modifiers.includes("WIDE") || modifiers.includes("HI"))) return at(3);
  if (name === "IMAD") return origin.inputs[1]?.at(laneValue.lane) === 1 ? at(0, 2) : at(2);
  if (name === "IADD3" && !modifiers.includes("64")) return at(0, 1, 2);
  return /^(IADD3?|VIADD|LOP3)$/.test(name) ? operandsOf(laneValue) : [];
}

/** How sure it is that a 64-bit addend is the pointer and not the offset; 0 rules it out. */
function likelihood(pointer: Pointer, parameter: Parameter | undefined): number {
  const type = parameter?.bytes === 8 ? (parameter.type ?? "") : "";
  if (type.includes("*")) return 3;
  if (/^([iu]64|(unsigned )?long( long)?)$/.test(type) && !pointer.region) return 0;
  if (pointer.region) return 3;
  const high = wordOf(pointer.high) ?? 0;
  return high > 0 && high < 2 ** 16 ? 2 : 1;
}

/** No GPU maps memory there. */
export const isNoAddress = (value: bigint | number): boolean => value < 2n ** 32n || value >= 2n ** 57n;

/** The arguments, and the words of struct arguments, that point into an allocation past its start. */
export function pointersInto({ site }: Context, region: Region): bigint[] {
  const words = region.bounds === "allocation" ? wordsIn(site.parameterBytes) : [];
  return words.filter((word) => word > region.start && word - region.start < region.bytes);
}

/** Whether a pointer's allocation is a pool that holds other buffers too, so that only its end bounds this one. */
export function isPooled(context: Context, { region, value }: Pointer): boolean {
  if (region?.buffer.pooled) return true;
  return region?.bounds === "allocation" && (value !== region.start || pointersInto(context, region).length > 0);
}

export function pointerOf(context: Context, access: MemoryAccess, lane: number): Pointer | undefined {
  const highs = [access.base[1], access.uniform[1]].flatMap((value) => (value ? [{ value, lane }] : []));
  const addends = ancestorsOf(highs, addendsOf);
  context.budget.spend(COST.visitedNode * addends.length);
  const candidates = addends.flatMap((high) => {
    const [low, parameter, { origin }] = [otherHalf(context, high, "low"), parameterOf(context, high), high.value];
    const isOtherConstant = origin.kind === "constant" && origin.bank !== ADDRESS_BANK && (parameter?.bytes ?? 0) < 8;
    if (!low || isOtherConstant) return [];
    const value = joined(low, high);
    const region = value === undefined ? undefined : context.regionAt(value);
    const pointer = {
      low,
      high,
      value,
      region,
      argument: parameter?.argument,
      field: parameter && parameter.within - 4,
      load: origin.kind === "loaded" ? origin : undefined,
    };
    return [{ pointer, likelihood: likelihood(pointer, parameter) }];
  });
  const best = Math.max(1, ...candidates.map((candidate) => candidate.likelihood));
  const [found, rival] = candidates.filter((candidate) => candidate.likelihood === best);
  // An addend whose history is lost may be the real pointer.
  const isCrowded =
    best === 1 &&
    addends.some(
      ({ value: { origin } }) =>
        origin.kind === "opaque" || (origin.kind === "constant" && found?.pointer.high.value.origin !== origin),
    );
  return rival || isCrowded ? undefined : found?.pointer;
}
