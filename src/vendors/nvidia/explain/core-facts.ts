/** What a core adds to the neutral description of a launch. */
import { kernelFields } from "../../../execution/describe.js";
import { attempt, type FaultInputs } from "../../../execution/fault-inputs.js";
import { isOneBlock } from "../../../execution/matching.js";
import { type FaultedKernel, type ResolvedLaunch, resolveLaunch } from "../../../execution/resolved-launch.js";
import type { Frame } from "../../../model/common.js";
import { factsOf } from "../../../model/facts.js";
import type { Finding } from "../../../model/report.js";
import { hex } from "../../../util/units.js";
import type { Core } from "../dump/core.js";
import type { Device } from "../dump/device.js";
import type { Cubin } from "../isa/cubin.js";
import { decode } from "../isa/decode/decode.js";
import { INSTRUCTION_BYTES } from "../isa/instruction.js";

export interface CoreInputs extends FaultInputs {
  core: Core;
}

/** The frames at a PC; none where no loaded code is known. */
export function framesAt(inputs: FaultInputs, device: Device, pc: bigint): Frame[] {
  const frames = attempt(inputs, () => device.moduleAt(pc)?.cubin.framesAt(pc)) ?? [];
  return frames.map((frame) => ({ ...frame, pc: hex(pc) }));
}

/** Synchronising a grid takes a fence and an atomic. */
function maySynchronise(cubin: Cubin, symbol: string): boolean {
  const code = cubin.sectionBytes(`.text.${symbol}`) ?? Buffer.alloc(0);
  const instructions = Array.from({ length: code.length / INSTRUCTION_BYTES }, (_, at) =>
    decode(code, at * INSTRUCTION_BYTES, cubin.sm),
  );
  return (
    instructions.some(({ name }) => name === "MEMBAR") &&
    instructions.some(({ memory, mbarrier }) => memory?.kind === "atomic" && !mbarrier)
  );
}

/** A core gives a cooperative launch one block, so that size is not believed of a kernel that may synchronise its grid. */
export function resolveInCore(inputs: FaultInputs, kernel: FaultedKernel<Cubin>): ResolvedLaunch<Cubin> {
  const launch = resolveLaunch(inputs, kernel);
  const { code, symbol, grid, candidates } = launch;
  if (candidates.length > 0 || !code || !isOneBlock(grid)) return launch;
  return { ...launch, grid: attempt(inputs, () => (maySynchronise(code, symbol) ? undefined : grid)) };
}

export function coreFields(inputs: CoreInputs, device: Device, launch: ResolvedLaunch | undefined): Partial<Finding> {
  const { time, driver, cuda } = inputs.core.metadata ?? {};
  const architecture = device.sm ? `sm_${device.sm}` : undefined;
  const environment = factsOf({ GPU: device.name, architecture, driver, CUDA: cuda });
  return {
    basis: "dump",
    // A scene lists these itself.
    ...(!inputs.scene && { time: time?.toISOString(), environment }),
    ...kernelFields(inputs, launch, { device: device.id, deviceName: device.name }),
  };
}
