/** Diagnoses a launch of real machine code that no GPU has run, as if its faulting warp had exited. */
import type { Region } from "../../../../../src/execution/record.js";
import type { FaultSite } from "../../../../../src/vendors/nvidia/explain/analysis/site.js";
import type { Cubin } from "../../../../../src/vendors/nvidia/isa/cubin.js";
import { Budget } from "../../../../../src/vendors/nvidia/isa/emulator/budget.js";
import { Program } from "../../../../../src/vendors/nvidia/isa/emulator/program.js";
import { packed, record, region } from "../../../../support/execution.js";
import { ENTRY, loadKernel } from "../../isa/cubins.js";
import { diagnoseInWords } from "./truth.js";

/** Each sound instruction before the faulting one is searched until these are spent. */
const STEPS = 30_000;
const [FIRST_BUFFER, BUFFER_GAP] = [0x7f00_0000_0000n, 1n << 36n];

export type Tensor = { content: ArrayBufferView | number } & Region["buffer"];
/** By "TYPE NAME", in order. */
export type Arguments = Record<string, Tensor | number | bigint>;

export function diagnoseLaunch(cubin: Cubin, symbol: string, given: Arguments, launch: Partial<FaultSite>) {
  const kernel = loadKernel(cubin, symbol);
  const regions: Region[] = [];
  const values = Object.values(given).map((value, at) => {
    if (typeof value !== "object") return value;
    const { content, ...buffer } = value;
    regions.push(region(FIRST_BUFFER + BigInt(at) * BUFFER_GAP, content, buffer));
    return FIRST_BUFFER + BigInt(at) * BUFFER_GAP;
  });
  const declared = Object.keys(given).map((key) => /^(?<type>.*) (?<name>\w+)$/.exec(key)?.groups);
  const parameters = kernel.parameters.map((parameter, at) => ({ ...parameter, ...declared[at] }));
  const { regionAt, read } = record([], regions);
  // Triton adds two pointers of its own.
  const site = {
    ...kernel,
    ...launch,
    parameters,
    regionAt,
    read,
    parameterBytes: packed(...values, 0n, 0n).parameters,
  };
  const routine = new Program(kernel.sm, kernel.codeAt).routineAt(Number(ENTRY))!;
  for (let pc = routine.start; pc < routine.end; pc += 16) {
    if (routine.step(pc).instruction.memory?.address.space !== "global") continue;
    const found = diagnoseInWords({ ...site, fault: "address", pc: BigInt(pc) }, new Budget(STEPS));
    if (found.faultingLanes || found.cause || found.suspects.length > 0) return found;
  }
  return undefined;
}
