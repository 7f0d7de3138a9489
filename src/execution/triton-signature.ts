/** Matches a launch with the signature that Triton compiled its kernel from. */

import { covers, type Span } from "../util/address-range.js";
import type { Launch } from "./launches.js";
import type { PythonInventory } from "./python-file.js";

/** A kernel's parameter as its framework declared it, in the order of the cubin's parameters. */
export interface DeclaredParameter {
  name: string;
  /** Triton's spelling: "*bf16", "i32". */
  type: string;
}

const DTYPES: Record<string, string> = {
  i1: "bool",
  u1: "bool",
  bf16: "bfloat16",
  fp8e4nv: "float8_e4m3fn",
  fp8e5: "float8_e5m2",
  ...Object.fromEntries([16, 32, 64].map((bits) => [`fp${bits}`, `float${bits}`])),
  ...Object.fromEntries(
    [8, 16, 32, 64].flatMap((bits) => [
      [`i${bits}`, `int${bits}`],
      [`u${bits}`, `uint${bits}`],
    ]),
  ),
};

/** Triton appends pointers to its scratch and profiling memory. */
const MOST_HIDDEN_PARAMETERS = 2;

function fits(parameters: DeclaredParameter[], layout: Launch["layout"] = []): boolean {
  const hidden = layout.length - parameters.length;
  const bytesOf = (type: string): number =>
    type.startsWith("*") ? 8 : Math.ceil(Number(/^(?:[iu]|fp|bf)(\d+)/.exec(type)?.[1]) / 8);
  return (
    hidden >= 0 &&
    hidden <= MOST_HIDDEN_PARAMETERS &&
    parameters.every(({ type }, at) => bytesOf(type) === layout[at]?.bytes)
  );
}

/** By the function's handle; failing that by name, if every kernel of that name that fits has the same signature. */
export function declaredParameters(
  launch: Launch,
  { tritonKernels = [] }: PythonInventory,
): DeclaredParameter[] | undefined {
  const fitting = tritonKernels.filter(
    ({ symbol, parameters }) => symbol === launch.symbol && fits(parameters, launch.layout),
  );
  const exact = fitting.find(({ handle }) => handle === launch.handle);
  const agree = new Set(fitting.map(({ parameters }) => JSON.stringify(parameters))).size === 1;
  return (exact ?? (agree ? fitting[0] : undefined))?.parameters;
}

/** The dtype as which the kernel takes a block whose tensor is gone. */
export function elementTypeAt(block: Span, launch: Launch, python: PythonInventory): string | undefined {
  const { parameters, layout = [] } = launch;
  const types = (declaredParameters(launch, python) ?? []).flatMap(({ type }, at) => {
    const offset = layout[at]?.offset ?? Number.NaN;
    const pointsIn =
      type.startsWith("*") &&
      parameters &&
      offset + 8 <= parameters.length &&
      covers(block, parameters.readBigUInt64LE(offset));
    return pointsIn ? [DTYPES[type.replace(/^\*k?/, "")]] : [];
  });
  return new Set(types).size === 1 ? types[0] : undefined;
}
