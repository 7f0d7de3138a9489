/** The launch that faulted, as a dump, the kernel's code and the execution record tell it together. */

import { functionName } from "../formats/demangle.js";
import type { ElfSymbol } from "../formats/elf/symbols.js";
import type { Dim3 } from "../model/common.js";
import type { Finding } from "../model/report.js";
import { covers } from "../util/address-range.js";
import { sole } from "../util/lists.js";
import { hex } from "../util/units.js";
import { attempt, type FaultInputs } from "./fault-inputs.js";
import type { KernelCode } from "./kernel-code.js";
import { agreed, alikeLaunches, matchLaunches, type RunningGrid } from "./matching.js";
import { couldBePointer } from "./pointers.js";
import type { Launch, Region } from "./record.js";
import { type Signature, signatureFrom } from "./signature.js";

const SMALL_BUFFER_BYTES = 4096;

/** What is known before the launches are looked at. */
export interface FaultedKernel<Code extends KernelCode = KernelCode> {
  /** Mangled. */
  symbol: string;
  code?: Code;
  running?: RunningGrid;
}

export interface ResolvedLaunch<Code extends KernelCode = KernelCode> extends FaultedKernel<Code>, Signature {
  /** The kernel's symbol in `code`. */
  entry?: ElfSymbol;
  /** The recorded launches that it may be, oldest first. The fields below hold only what all of them agree on. */
  candidates: Launch[];
  grid?: Dim3;
  blockDim?: Dim3;
  parameterBytes?: Buffer;
  regionAt?(address: bigint): Region | undefined;
  read(address: bigint, bytes: number): Buffer | undefined;
}

function agreedRegion({ record }: FaultInputs, launches: Launch[], address: bigint): Region | undefined {
  const regions = launches.map((launch) => record?.regionAt(address, launch));
  return agreed(regions, (region) => region?.buffer) && regions[0];
}

function variableRegion({ name, value: start, size: bytes }: ElfSymbol): Region {
  return { start, bytes, bounds: "allocation", buffer: { address: hex(start), bytes, name: functionName(name) } };
}

/** The emulator reads a small buffer word by word, so the last one that was read is cached. */
function memoryReader({ record, core }: FaultInputs): ResolvedLaunch["read"] {
  let kept: { start: bigint; content: Buffer } | undefined;
  const inKept = (address: bigint, bytes: number) => {
    const offset = kept ? Number(address - kept.start) : -1;
    return kept && offset >= 0 && offset + bytes <= kept.content.length
      ? kept.content.subarray(offset, offset + bytes)
      : undefined;
  };
  return (address, bytes) => {
    if (!inKept(address, bytes)) {
      const small = record?.saved.find((span) => span.bytes <= SMALL_BUFFER_BYTES && covers(span, address));
      if (small) kept = { start: small.start, content: small.source.read(0, small.bytes) };
    }
    return inKept(address, bytes) ?? record?.read(address, bytes) ?? core?.read(address, bytes);
  };
}

/** `among` narrows the launches that it may be. */
export function resolveLaunch<Code extends KernelCode>(
  inputs: FaultInputs,
  { symbol, code, running }: FaultedKernel<Code>,
  among = inputs.record?.launches ?? [],
): ResolvedLaunch<Code> {
  const { record, frameworks, scene } = inputs;
  const entry = attempt(inputs, () => code?.kernels.find(({ name }) => name === symbol));
  const layout = attempt(inputs, () => code?.layoutOf(symbol));
  const candidates = matchLaunches(among, { symbol, running, layout: layout?.parameters });
  const isRecorded = candidates.length > 0;
  const compiled = {
    symbol,
    ...(layout ?? { parameters: agreed(candidates, (each) => each.layout) ?? [] }),
    definition: entry && attempt(inputs, () => code?.framesAt(entry.value).at(-1)),
    declared: agreed(candidates, (each) => record?.declaredParameters(each)),
    named: agreed(candidates, (each) => record?.program?.numbaParameters(each)),
  };
  const variables = (isRecorded && attempt(inputs, () => code?.variables.map(variableRegion))) || [];
  const variableAt = (address: bigint) => variables.find((each) => couldBePointer(each.start) && covers(each, address));
  return {
    ...(attempt(inputs, () => signatureFrom(compiled, frameworks, scene)) ?? signatureFrom(compiled, frameworks)),
    ...{ symbol, code, running, entry, candidates },
    grid: isRecorded ? agreed(candidates, (each) => each.grid) : running?.size,
    blockDim: running?.blockDim ?? agreed(candidates, (each) => each.blockDim),
    parameterBytes: running?.parameters ?? sole(alikeLaunches(candidates))?.[0]?.parameters,
    regionAt: isRecorded ? (address) => variableAt(address) ?? agreedRegion(inputs, candidates, address) : undefined,
    read: memoryReader(inputs),
  };
}

export interface KernelFinding<Code extends KernelCode = KernelCode> {
  finding: Finding;
  /** Absent when the kernel is not known. */
  launch?: ResolvedLaunch<Code>;
  /** When `launch` stands for several launches that differ, the first that meets the fault. */
  likeliest?: ResolvedLaunch<Code>;
}

/** One argument's bytes, if they are known. */
export function argumentBytes(launch: ResolvedLaunch, index: number): Buffer | undefined {
  const parameter = launch.parameters[index];
  if (!parameter) return undefined;
  const slice = (all: Buffer | undefined) => all?.subarray(parameter.offset, parameter.offset + parameter.bytes);
  const bytes = slice(launch.parameterBytes) ?? agreed(launch.candidates, (each) => slice(each.parameters));
  return bytes?.length === parameter.bytes ? bytes : undefined;
}
