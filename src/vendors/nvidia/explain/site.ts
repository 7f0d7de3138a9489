/** A fault as the diagnosis takes it. */

import type { KernelRun } from "../../../execution/resolved-launch.js";
import { ASSERT_CODE, exceptionOf } from "../dump/exceptions.js";
import type { Fault } from "../dump/fault.js";
import { linkedCode } from "../isa/link.js";
import type { FaultSite, Span, WarpState } from "./analysis/site.js";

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

function codeReader({ device }: Fault): FaultSite["codeAt"] {
  const spans: Span[] = [];
  return (address) => {
    const known = spans.find(({ start, bytes }) => address >= start && address - start < bytes.length);
    if (known) return known;
    const cubin = device.moduleAt(address)?.cubin;
    const section = cubin?.codeSectionAt(address);
    if (!cubin || !section) return undefined;
    spans.push({ start: section.address, bytes: linkedCode(cubin.elf, section, cubin.symbols) });
    return spans.at(-1);
  };
}

/** Undefined when the core does not say which instruction faulted. */
export function faultSite(fault: Fault, run: KernelRun | undefined): FaultSite | undefined {
  const { device, pc, resident } = fault;
  const module = pc === undefined ? undefined : device.moduleAt(pc);
  if (pc === undefined || !module) return undefined;
  const { cubin } = run?.clues.loaded?.module ?? module;
  const kind = faultKind(fault);
  const warp = warpState(fault);
  return {
    sm: device.sm ?? cubin.sm,
    fault: kind,
    outOfRange: fault.code === OUT_OF_RANGE_CODE,
    pc: resident && (kind === "assert" || kind === "trap") ? resident.stopped[0].pc : pc,
    entry: run?.clues.loaded?.symbol.value,
    codeAt: codeReader(fault),
    lineAt: (address) => device.moduleAt(address)?.cubin.framesAt(address)[0]?.line,
    language: run?.language,
    grid: run?.grid,
    blockDim: run?.blockDim,
    parameterBase: run?.parameterBase,
    parameters: run?.parameters ?? [],
    parameterBytes: run?.parameterBytes,
    constantBank: (bank) =>
      cubin.sectionBytes(`.nv.constant${bank}.${run?.clues.symbol}`) ?? cubin.sectionBytes(`.nv.constant${bank}`),
    sharedBytes: resident?.warp.sharedBytes || resident?.block.shared()?.length,
    windows: module.windows,
    warp,
    regionAt: run?.regionAt,
    read: run?.read,
  };
}
