/** A fault as the diagnosis takes it. */

import { agreed } from "../../../execution/matching.js";
import type { ResolvedLaunch } from "../../../execution/resolved-launch.js";
import { ASSERT_CODE, exceptionOf } from "../dump/exceptions.js";
import type { Fault } from "../dump/fault.js";
import type { Cubin } from "../isa/cubin.js";
import type { FaultSite, WarpState } from "./analysis/site.js";

const OUT_OF_RANGE_CODE = 5;

export function faultKind({ code }: Fault): FaultSite["fault"] {
  if (code === undefined) return "trap";
  return code === ASSERT_CODE ? "assert" : (exceptionOf(code)?.access ?? "other");
}

function warpState({ resident }: Fault): WarpState | undefined {
  if (!resident?.block.index) return undefined;
  const { warp, lanes } = resident;
  return {
    block: resident.block.index,
    lanes: lanes.map(({ id, thread, pc, active, registers, predicates }) => ({
      lane: id,
      thread,
      pc,
      active,
      registers: registers(),
      predicates: predicates(),
    })),
    uniformRegisters: warp.uniformRegisters(),
    uniformPredicates: warp.uniformPredicates(),
  };
}

/** The part of a site that needs no core: the launch and its code. */
export function launchSite(code: Cubin, launch: ResolvedLaunch | undefined): Omit<FaultSite, "fault" | "pc"> {
  const { symbol, entry, language, grid, blockDim, parameters = [], parameterBytes, regionAt, read } = launch ?? {};
  return {
    ...{ language, grid, blockDim, parameters, parameterBytes, regionAt, read },
    cluster: launch?.running?.cluster ?? agreed(launch?.candidates ?? [], ({ cluster }) => cluster),
    sm: code.sm,
    entry: entry?.value,
    codeAt: (address) => code.codeAt(address),
    lineAt: (address) => code.framesAt(address)[0]?.line,
    parameterBase: entry && code.attributes(entry.name)?.parameterBase,
    constantBank: (bank) =>
      code.sectionBytes(`.nv.constant${bank}.${symbol}`) ?? code.sectionBytes(`.nv.constant${bank}`),
  };
}

/** Undefined when the core does not say which instruction faulted. */
export function faultSite(fault: Fault, launch: ResolvedLaunch<Cubin> | undefined): FaultSite | undefined {
  const { device, pc, resident } = fault;
  const module = pc === undefined ? undefined : device.moduleAt(pc);
  if (pc === undefined || !module) return undefined;
  const cubin = launch?.code ?? module.cubin;
  const kind = faultKind(fault);
  return {
    ...launchSite(cubin, launch),
    sm: device.sm ?? cubin.sm,
    fault: kind,
    outOfRange: fault.code === OUT_OF_RANGE_CODE,
    pc: resident && (kind === "assert" || kind === "trap") ? resident.stopped[0].pc : pc,
    // A kernel may call into another module.
    codeAt: (address) => device.moduleAt(address)?.cubin.codeAt(address),
    lineAt: (address) => device.moduleAt(address)?.cubin.framesAt(address)[0]?.line,
    sharedBytes: resident?.warp.sharedBytes || resident?.block.shared()?.length,
    sharedMemory: resident?.block.shared,
    windows: module.windows,
    warp: warpState(fault),
  };
}
