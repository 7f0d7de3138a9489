/** Finds the instruction that faulted. A wave runs on after a bad access, so its PC alone does not tell. */
import type { Access } from "../../../model/kernel.js";
import { hex } from "../../../util/units.js";
import type { Instruction, Wave } from "../dump/waves.js";
import { PAGE_BYTES } from "../log-rules/memory-faults.js";

const MEMORY_INSTRUCTION =
  /^(?<unit>global|flat|buffer|scratch|s)_(?<action>load|store|atomic)_(?<form>\w+)\s+(?<operands>.*)/;
const KINDS = { load: "read", store: "write", atomic: "atomic" } as const;
/** By the end of the mnemonic, in the spellings before and since gfx11. */
const WIDTHS: [RegExp, number][] = [
  [/^(?:[us]?byte|(?:d16_(?:hi_)?)?[uib]8)/, 1],
  [/^(?:[us]?short|(?:d16_(?:hi_)?)?[uib]16)/, 2],
  [/^(?:dwordx2|b64)$/, 8],
  [/^(?:dwordx3|b96)$/, 12],
  [/^(?:dwordx4|b128)$/, 16],
  [/^(?:dword|b32)$/, 4],
];

export interface FaultingAccess {
  instruction: Instruction;
  access: Access;
  /** The lanes whose addresses lie in the faulting page. */
  lanes?: number[];
}

export function activeLanes(wave: Wave): number[] | undefined {
  const [mask] = wave.registers.get("exec") ?? wave.registers.get("exec_lo") ?? [];
  return mask === undefined ? undefined : [...Array(64).keys()].filter((lane) => (mask >> BigInt(lane)) & 1n);
}

/** "v2" or "s[4:5]", for one lane. */
function operandValue(wave: Wave, operand: string, lane: number): bigint | undefined {
  const [, file, single, first] = /^([vs])(?:(\d+)|\[(\d+):\d+\])$/.exec(operand) ?? [];
  const word = (index: number) => wave.registers.get(`${file}${index}`)?.[file === "v" ? lane : 0];
  if (single) return word(Number(single));
  const [low, high] = [word(Number(first)), word(Number(first) + 1)];
  return low === undefined || high === undefined ? undefined : (high << 32n) | low;
}

/** For global and flat instructions: a 64-bit vector address, or a scalar base and a 32-bit vector offset. */
function addressOf(wave: Wave, { text }: Instruction, lane: number): bigint | undefined {
  const { unit, action, operands = "" } = MEMORY_INSTRUCTION.exec(text)?.groups ?? {};
  if (unit !== "global" && unit !== "flat") return undefined;
  const list = operands.split(",").map((operand) => operand.trim().split(" ", 1)[0] ?? "");
  const base = unit === "global" ? (list.pop() ?? "off") : "off";
  // The address comes last in a load, and before the data otherwise.
  const vector = operandValue(wave, list.at(action === "load" ? -1 : -2) ?? "", lane);
  const scalar = base === "off" ? 0n : operandValue(wave, base, lane);
  const offset = BigInt(/\boffset:(-?\d+)/.exec(operands)?.[1] ?? 0);
  return vector === undefined || scalar === undefined ? undefined : BigInt.asUintN(64, scalar + vector + offset);
}

function accessOf({ text }: Instruction): Access | undefined {
  const { unit, action, form = "" } = MEMORY_INSTRUCTION.exec(text)?.groups ?? {};
  if (!action) return undefined;
  const bytes = WIDTHS.find(([pattern]) => pattern.test(form))?.[1];
  const space = ({ global: "global", flat: "generic", scratch: "local" } as const)[unit ?? ""];
  return { kind: KINDS[action as keyof typeof KINDS], ...(bytes && { bytes }), ...(space && { space }) };
}

function inPage(wave: Wave, instruction: Instruction, page: bigint): FaultingAccess[] {
  const hits = (activeLanes(wave) ?? []).flatMap((lane) => {
    const address = addressOf(wave, instruction, lane);
    return address !== undefined && (address & -PAGE_BYTES) === page ? [{ lane, address }] : [];
  });
  const [first] = hits;
  if (!first) return [];
  return [
    {
      instruction,
      access: { ...accessOf(instruction), address: hex(first.address) },
      lanes: hits.map(({ lane }) => lane),
    },
  ];
}

/**
 * With precise memory reporting it is the instruction before the PC. Otherwise it is proven only when exactly one
 * of the printed instructions, on the registers as they now are, addresses the page that faulted.
 */
export function faultingAccess(wave: Wave, page: bigint | undefined, precise: boolean): FaultingAccess | undefined {
  const earlier = wave.code.filter(({ address }) => address < wave.pc);
  const last = earlier.at(-1);
  const sure = precise && last && accessOf(last);
  // A failed load zeroes its destination, often its own address, so zeros do not prove an access to page 0.
  const matches = page ? (sure ? [last] : earlier).flatMap((instruction) => inPage(wave, instruction, page)) : [];
  if (matches.length === 1) return matches[0];
  return sure ? { instruction: last, access: sure } : undefined;
}
