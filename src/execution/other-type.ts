/** Bad integers whose bits are those of another type: every element around the bad one makes sense only as that. */
import { decodeExact, findDtype, formatValue } from "../formats/tensor/dtype.js";
import { FIND_THE_WRITER } from "../model/advice.js";
import type { Scalar } from "../model/operands.js";
import type { ResolvedLaunch } from "./resolved-launch.js";

export interface OtherType {
  bits: { dtype: string; scalars: Scalar[] };
  advice: string;
}

type Memory = Partial<Pick<ResolvedLaunch, "read" | "regionAt">>;

/** One value can be anything by chance, so this many elements beside it are looked at, and this many must be alike. */
const NEIGHBOURS = { read: 16, alike: 3 };
const EVERYDAY_FLOATS = { least: 1e-6, most: 1e6 };

/** The element, and then those beside it that were saved and are not zero. */
function elementsAround({ read, regionAt }: Memory, address: bigint, bytes: number): Buffer[] {
  const region = regionAt?.(address);
  const steps = Array.from({ length: NEIGHBOURS.read + 1 }, (_, at) => (at % 2 ? (at + 1) / 2 : -at / 2));
  return steps
    .map((step) => address + BigInt(step * bytes))
    .flatMap((near) => (regionAt?.(near)?.start === region?.start && read?.(near, bytes)) || [])
    .filter((each) => each.some(Boolean));
}

/** One that is the same throughout may be a sentinel. */
const areVaried = (elements: Buffer[]): boolean =>
  new Set(elements.map((element) => element.toString("hex"))).size > NEIGHBOURS.alike;

const partsOf = (element: Buffer, bytes: number): Buffer[] =>
  Array.from({ length: element.length / bytes }, (_, at) => element.subarray(at * bytes, (at + 1) * bytes));

function asTwoIntegers(own: Buffer, around: Buffer[], isValid: (index: number) => boolean): OtherType | undefined {
  const halvesOf = (element: Buffer): number[] => partsOf(element, 4).map((half) => half.readInt32LE());
  const pairs = around.filter((element) => element.length === 8 && element.readInt32LE(4) > 0);
  if (pairs.length <= NEIGHBOURS.alike || !around.flatMap(halvesOf).every(isValid)) return undefined;
  return {
    bits: { dtype: "int32", scalars: halvesOf(own).map((half) => ({ value: String(half) })) },
    advice: FIND_THE_WRITER.integers,
  };
}

function asFloats(own: Buffer, around: Buffer[], bytes: number): OtherType | undefined {
  const dtype = findDtype(`float${8 * bytes}`);
  if (!dtype) return undefined;
  const valuesOf = (element: Buffer) => partsOf(element, bytes).map((part) => decodeExact(part, dtype));
  const sizes = around.flatMap(valuesOf).map((value) => Math.abs(Number(value)));
  const isEveryday = (size: number): boolean => size >= EVERYDAY_FLOATS.least && size <= EVERYDAY_FLOATS.most;
  // Large integers that lie close together are floats too, but ones that hardly differ.
  if (!sizes.every(isEveryday) || Math.max(...sizes) < 1.5 * Math.min(...sizes)) return undefined;
  return {
    bits: { dtype: dtype.name, scalars: valuesOf(own).map((value) => ({ value: formatValue(value, dtype) })) },
    advice: FIND_THE_WRITER.floats,
  };
}

/** `isValid` tells an index that would have been sound. */
export function otherTypeAt(
  memory: Memory,
  { address, bytes }: { address: bigint; bytes: number },
  isValid: (index: number) => boolean,
): OtherType | undefined {
  const around = bytes === 4 || bytes === 8 ? elementsAround(memory, address, bytes) : [];
  const [own] = around;
  if (!own || !areVaried(around)) return undefined;
  // Two everyday float32s are an everyday float64 too, and not the other way round.
  return asTwoIntegers(own, around, isValid) ?? asFloats(own, around, 4) ?? asFloats(own, around, bytes);
}
