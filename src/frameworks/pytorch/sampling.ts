/** `multinomial` reduces its probabilities to their extremes, compares those, and asserts in a kernel of its own. */
import { isDeepStrictEqual } from "node:util";
import type { FaultInputs } from "../../execution/fault-inputs.js";
import type { Launch } from "../../execution/launches.js";
import { pointerWords } from "../../execution/pointers.js";
import { argumentBytes, type ResolvedLaunch } from "../../execution/resolved-launch.js";
import { scalarType } from "../../execution/types.js";
import { rowMajorStrides } from "../../formats/tensor/tensor.js";
import type { Check } from "./check.js";
import { nativeName } from "./kernels.js";

const LAUNCHES_SEARCHED = 12;
const EXTREMES = /^reduce_kernel<\d+, \d+, at::native::ReduceOp<([\w:]+), .*(?:MinMaxOps|MaxNanFunctor|MinNanFunctor)/;

const ASYNC_ASSERT = "_assert_async_cuda_kernel";

/** Asked of every suspect while the program is held, so only a likely symbol is demangled. */
const isAsyncAssert = (symbol: string): boolean =>
  symbol.includes(ASYNC_ASSERT) && nativeName(symbol).startsWith(ASYNC_ASSERT);

/** The reduction whose result this launch asserts: the same call launched it just before. */
export function checkedReduction(failed: Launch, launches: Launch[]): Launch | undefined {
  const at = isAsyncAssert(failed.symbol) ? launches.findIndex(({ id }) => id === failed.id) : 0;
  return launches
    .slice(Math.max(0, at - LAUNCHES_SEARCHED), Math.max(0, at))
    .filter(({ stream, stack }) => stream === failed.stream && isDeepStrictEqual(stack, failed.stack))
    .findLast(({ symbol }) => EXTREMES.test(nativeName(symbol)));
}

/** The text that `_assert_async` was given: it travels as an argument. */
export function assertMessage(launch: ResolvedLaunch): string | undefined {
  if (!isAsyncAssert(launch.symbol)) return undefined;
  const bytes = argumentBytes(launch, 1);
  return bytes?.toString("utf8", 0, Math.max(bytes.indexOf(0), 0)) || undefined;
}

/** That reduction's input. */
export function probabilityCheck({ record }: FaultInputs, launch: ResolvedLaunch): Check | undefined {
  const [failed] = launch.candidates;
  if (!record || !failed || launch.candidates.length > 1) return undefined;
  const reduction = checkedReduction(failed, record.launches);
  const dtype = reduction && scalarType(EXTREMES.exec(nativeName(reduction.symbol))?.[1]);
  if (!reduction?.parameters || !dtype) return undefined;
  // In a `ReduceOp` the source comes before the destinations and the workspace.
  for (const [, address] of pointerWords(reduction.parameters)) {
    const region = record.regionAt(address, reduction);
    if (!region || region.buffer.state === "host") continue;
    const { shape, strides } = region.buffer;
    const whole = address === region.start && shape;
    const flat = [Math.floor((region.bytes - Number(address - region.start)) / dtype.bytes)];
    const view = whole ? { shape, strides: strides ?? rowMajorStrides(shape) } : { shape: flat, strides: [1] };
    return { view: { address, dtype, ...view }, valid: "probability", owner: region };
  }
  return undefined;
}
