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

const TENSOR_MAP = { type: "CUtensorMap", bytes: 128 };

/** A descriptor that the host made is passed as a tensor map, then the tensor's sizes, then its strides. */
function withDescriptorsExpanded(parameters: DeclaredParameter[]): DeclaredParameter[] {
  return parameters.flatMap(({ name, type }) => {
    const box = /^tensordesc<[^[]*\[([^\]]*)\]/.exec(type)?.[1]?.split(",");
    if (!box) return { name, type };
    const listOf = (field: string, its: string) =>
      box.map((_, axis) => ({ name: `${name}.${field}[${axis}]`, type: its }));
    return [{ name, type: TENSOR_MAP.type }, ...listOf("shape", "i32"), ...listOf("strides", "i64")];
  });
}

export function fitsLayout(parameters: DeclaredParameter[], layout: Launch["layout"] = []): boolean {
  const bytesOf = (type: string): number =>
    type === TENSOR_MAP.type
      ? TENSOR_MAP.bytes
      : type.startsWith("*")
        ? 8
        : Math.ceil(Number(/^(?:[iu]|fp|bf)(\d+)/.exec(type)?.[1]) / 8);
  const sizes = [...parameters.map(({ type }) => bytesOf(type)), ...HIDDEN_POINTERS];
  return layout.length >= parameters.length && layout.every(({ bytes }, at) => bytes === sizes[at]);
}

/** By the function's handle; failing that by name, if every kernel of that name that fits has the same signature. */
export function declaredParameters(
  launch: Launch,
  { tritonKernels = [] }: PythonInventory,
): DeclaredParameter[] | undefined {
  const fitting = tritonKernels
    .filter(({ symbol }) => symbol === launch.symbol)
    .map(({ handle, parameters }) => ({ handle, parameters: withDescriptorsExpanded(parameters) }))
    .filter(({ parameters }) => fitsLayout(parameters, launch.layout));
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
