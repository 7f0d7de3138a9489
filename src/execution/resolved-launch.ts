/** One run of one kernel, as the core and the noted launches tell it together. */

import { functionName } from "../formats/demangle.js";
import type { ElfSymbol } from "../formats/elf/symbols.js";
import type { Dim3 } from "../model/common.js";
import type { Finding } from "../model/report.js";
import { covers } from "../util/address-range.js";
import { hex } from "../util/units.js";
import type { Grid } from "../vendors/nvidia/dump/device.js";
import type { LoadedKernel } from "../vendors/nvidia/dump/fault.js";
import { provenGridSize } from "../vendors/nvidia/explain/grid-size.js";
import { attempt, type Evidence } from "./fault-inputs.js";
import { agreed, alikeLaunches, matchingLaunches } from "./matching.js";
import { type Signature, signatureFrom } from "./parameters.js";
import { couldBePointer } from "./pointers.js";
import type { Launch, Region } from "./record.js";

const SMALL_BUFFER_BYTES = 4096;

/** What is known before the launches are looked at. */
export interface KernelClues {
  symbol: string;
  loaded?: LoadedKernel;
  grid?: Grid;
}

export interface KernelRun extends Signature {
  clues: KernelClues;
  /** Those that it may be, oldest first. The fields below hold only what all of them agree on. */
  launches: Launch[];
  grid?: Dim3;
  blockDim?: Dim3;
  parameterBase?: number;
  parameterBytes?: Buffer;
  regionAt?(address: bigint): Region | undefined;
  read(address: bigint, bytes: number): Buffer | undefined;
}

function agreedRegion({ recording }: Evidence, launches: Launch[], address: bigint): Region | undefined {
  const regions = launches.map((launch) => recording?.regionAt(address, launch));
  return agreed(regions, (region) => region?.buffer) && regions[0];
}

function variableRegion({ name, value: start, size: bytes }: ElfSymbol): Region {
  return { start, bytes, bounds: "allocation", buffer: { address: hex(start), bytes, name: functionName(name) } };
}

/** Re-execution reads a small buffer word by word, so the last one that was read is kept. */
function memoryReader({ recording, core }: Evidence): KernelRun["read"] {
  let kept: { start: bigint; content: Buffer } | undefined;
  const inKept = (address: bigint, bytes: number) => {
    const offset = kept ? Number(address - kept.start) : -1;
    return kept && offset >= 0 && offset + bytes <= kept.content.length
      ? kept.content.subarray(offset, offset + bytes)
      : undefined;
  };
  return (address, bytes) => {
    if (!inKept(address, bytes)) {
      const small = recording?.saved.find((span) => span.bytes <= SMALL_BUFFER_BYTES && covers(span, address));
      if (small) kept = { start: small.start, content: small.source.read(0, small.bytes) };
    }
    return inKept(address, bytes) ?? recording?.read(address, bytes) ?? core?.read(address, bytes);
  };
}

/** `among` narrows the launches that it may be. */
export function kernelRun(evidence: Evidence, clues: KernelClues, among?: Launch[]): KernelRun {
  const { recording } = evidence;
  const { symbol, loaded, grid } = clues;
  const attributes = attempt(evidence, () => loaded?.module.cubin.attributes(symbol));
  const launches = matchingLaunches(among ?? recording?.launches ?? [], symbol, grid, attributes?.parameters ?? []);
  const slots = attributes?.parameters ?? agreed(launches, (launch) => launch.layout) ?? [];
  const declared = agreed(launches, (launch) => recording?.declaredParameters(launch));
  const variables =
    (launches.length > 0 && attempt(evidence, () => loaded?.module.cubin.variables.map(variableRegion))) || [];
  const variableAt = (address: bigint) =>
    variables.find((variable) => couldBePointer(variable.start) && covers(variable, address));
  return {
    ...signatureFrom(evidence, { symbol, loaded, attributes, slots, declared }),
    clues,
    launches,
    grid:
      launches.length > 0
        ? agreed(launches, (launch) => launch.grid)
        : attempt(evidence, () => provenGridSize(grid, loaded)),
    blockDim: grid?.blockDim ?? agreed(launches, (launch) => launch.blockDim),
    parameterBase: attributes?.parameterBase,
    parameterBytes: grid?.parameters ?? (alikeLaunches(launches).length === 1 ? launches[0]?.parameters : undefined),
    regionAt:
      launches.length > 0 ? (address) => variableAt(address) ?? agreedRegion(evidence, launches, address) : undefined,
    read: memoryReader(evidence),
  };
}

export interface Conclusion {
  finding: Finding;
  /** Absent when the kernel is not known. */
  run?: KernelRun;
  /** When `run` stands for several launches that differ, the first that meets the fault. */
  likeliest?: KernelRun;
}

/** One argument's bytes, if they are known. */
export function argumentBytes(run: KernelRun, index: number): Buffer | undefined {
  const parameter = run.parameters[index];
  if (!parameter) return undefined;
  const slice = (all: Buffer | undefined) => all?.subarray(parameter.offset, parameter.offset + parameter.bytes);
  const bytes = slice(run.parameterBytes) ?? agreed(run.launches, (launch) => slice(launch.parameters));
  return bytes?.length === parameter.bytes ? bytes : undefined;
}
