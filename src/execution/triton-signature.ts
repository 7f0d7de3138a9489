/** Matches a launch with the signature that Triton compiled its kernel from. */

import { type AddressRange, covers } from "../util/address-range.js";
import type { Launch } from "./launches.js";
import type { PythonInventory } from "./python-file.js";
import { pointeeType } from "./types.js";

/** A kernel's parameter as its framework declared it, in the order of the compiled parameters. */
export interface DeclaredParameter {
  name: string;
  /** Triton's spelling: "*bf16", "i32". */
  type: string;
}

/** The sizes of what Triton may append: pointers to its scratch and profiling memory. */
const HIDDEN_POINTERS = [8, 8];

export function fitsLayout(parameters: DeclaredParameter[], layout: Launch["layout"] = []): boolean {
  const bytesOf = (type: string): number =>
    type.startsWith("*") ? 8 : Math.ceil(Number(/^(?:[iu]|fp|bf)(\d+)/.exec(type)?.[1]) / 8);
  const sizes = [...parameters.map(({ type }) => bytesOf(type)), ...HIDDEN_POINTERS];
  return layout.length >= parameters.length && layout.every(({ bytes }, at) => bytes === sizes[at]);
}

/** By the function's handle; failing that by name, if every kernel of that name that fits has the same signature. */
export function declaredParameters(
  launch: Launch,
  { tritonKernels = [] }: PythonInventory,
): DeclaredParameter[] | undefined {
  const fitting = tritonKernels.filter(
    ({ symbol, parameters }) => symbol === launch.symbol && fitsLayout(parameters, launch.layout),
  );
  const exact = fitting.find(({ handle }) => handle === launch.handle);
  const agree = new Set(fitting.map(({ parameters }) => JSON.stringify(parameters))).size === 1;
  return (exact ?? (agree ? fitting[0] : undefined))?.parameters;
}

/** The dtype as which the kernel takes a block whose tensor is gone. */
export function elementTypeAt(block: AddressRange, launch: Launch, python: PythonInventory): string | undefined {
  const { parameters, layout = [] } = launch;
  const types = (declaredParameters(launch, python) ?? []).flatMap(({ type }, at) => {
    const offset = layout[at]?.offset ?? Number.NaN;
    const pointsIn =
      type.startsWith("*") &&
      parameters &&
      offset + 8 <= parameters.length &&
      covers(block, parameters.readBigUInt64LE(offset));
    return pointsIn ? [pointeeType(type)?.name] : [];
  });
  return new Set(types).size === 1 ? types[0] : undefined;
}
