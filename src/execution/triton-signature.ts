/** Matches a launch with the signature that Triton compiled its kernel from. */

import { wordsIn } from "../formats/bytes.js";
import { type AddressRange, covers } from "../util/address-range.js";
import { sole } from "../util/lists.js";
import type { Parameter } from "./kernel-code.js";
import type { Launch } from "./launches.js";
import { agreed } from "./matching.js";
import type { PythonInventory } from "./python-file.js";
import { pointeeType } from "./types.js";

/** A kernel's parameter as its framework declared it, in the order of the compiled parameters. */
export type DeclaredParameter = Required<Pick<Parameter, "name" | "type">>;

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
  return exact?.parameters ?? agreed(fitting, ({ parameters }) => parameters);
}

/** The element type that the kernel declares for a block whose tensor is gone. */
export function elementTypeAt(block: AddressRange, launch: Launch, python: PythonInventory): string | undefined {
  const types = (declaredParameters(launch, python) ?? []).flatMap(({ type }, at) => {
    const [address = 0n] = wordsIn(launch.parameters?.subarray(launch.layout?.[at]?.offset).subarray(0, 8));
    return type.startsWith("*") && covers(block, address) ? [pointeeType(type)?.name] : [];
  });
  return sole([...new Set(types)]);
}
