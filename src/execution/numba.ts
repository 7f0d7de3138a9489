/** How Numba passes its arguments (`_prepare_args` in numba/cuda/dispatcher.py). */
import { findDtype } from "../formats/tensor/dtype.js";
import type { GivenTensor } from "./given-tensors.js";
import type { Parameter } from "./kernel-code.js";
import type { Launch } from "./launches.js";
import type { NumbaKernel, PythonInventory } from "./python-file.js";

type Named = Pick<Parameter, "name" | "type" | "implied">;

/** An array's pointer comes after these, and before its shape and its strides in bytes. */
const BEFORE_POINTER = ["meminfo", "parent", "size", "itemsize"];

function partsOf({ name, type, dimensions }: NumbaKernel["parameters"][number]): Named[] {
  if (dimensions === undefined) {
    const half = { complex64: "float32", complex128: "float64" }[type];
    return half ? ["real", "imag"].map((part) => ({ name: `${name}.${part}`, type: half })) : [{ name, type }];
  }
  const member = (part: string) => ({ name: `${name}.${part}`, type: "int64", implied: true });
  const axes = (list: string) => Array.from({ length: Math.min(dimensions, 64) }, (_, axis) => `${list}[${axis}]`);
  return [
    ...BEFORE_POINTER.map(member),
    { name, type: `${type}*` },
    ...[...axes("shape"), ...axes("strides")].map(member),
  ];
}

function kernelOf({ symbol, layout }: Launch, { numbaKernels = [] }: PythonInventory): NumbaKernel | undefined {
  const kernel = numbaKernels.find((each) => each.symbol === symbol);
  return kernel?.parameters.flatMap(partsOf).length === layout?.length ? kernel : undefined;
}

export function numbaParameters(launch: Launch, python: PythonInventory): Named[] | undefined {
  return kernelOf(launch, python)?.parameters.flatMap(partsOf);
}

/** Each array's shape and strides are among the arguments, so it need not outlive the launch. */
export function numbaArrays(launch: Launch, python: PythonInventory): GivenTensor[] {
  const { layout = [], parameters: bytes } = launch;
  const words = layout.map(({ offset }) => (bytes && offset + 8 <= bytes.length ? bytes.readBigInt64LE(offset) : 0n));
  return (kernelOf(launch, python)?.parameters ?? []).flatMap((parameter) => {
    const [start, ...sizes] = words.splice(0, partsOf(parameter).length).slice(BEFORE_POINTER.length);
    const dtype = findDtype(parameter.type);
    if (!start || !dtype) return [];
    const shape = sizes.slice(0, sizes.length / 2).map(Number);
    const strides = sizes.slice(sizes.length / 2).map((stride) => Number(stride) / dtype.bytes);
    const isPlain = [...shape, ...strides].every((size) => Number.isSafeInteger(size) && size >= 0);
    return isPlain ? { start, layout: { dtype: dtype.name, shape, strides } } : [];
  });
}
