/** Assembly text in nvdisasm's spelling, without its cache and ordering hints. */
import { hex } from "../../../util/units.js";
import {
  type AddressOperand,
  FILES,
  type Instruction,
  isFixedSlot,
  isPredicateSlot,
  type Operand,
} from "./instruction.js";

const signedHex = (value: number): string => (value < 0 ? `-${hex(-value)}` : hex(value));

export function slotName(slot: number): string {
  const [file, first] = Object.entries(FILES).findLast(([, start]) => slot >= start) ?? ["R", 0];
  return file + (isFixedSlot(slot) ? (isPredicateSlot(slot) ? "T" : "Z") : slot - first);
}

export function formatOperand(operand: Operand): string {
  if (operand.kind === "immediate") return signedHex(operand.value);
  if (operand.kind === "special") return `SR${operand.id}`;
  const name = operand.kind === "register" ? slotName(operand.slot) : `c[${hex(operand.bank)}][${hex(operand.offset)}]`;
  const sign = operand.kind === "register" && isPredicateSlot(operand.slot) ? "!" : "-";
  return (operand.negate ? sign : "") + (operand.absolute ? `|${name}|` : name);
}

function formatAddress({ base, scale, uniform, offset, bank, descriptor }: AddressOperand): string {
  const suffix = base.length > 1 ? ".64" : scale > 1 ? `.X${scale}` : "";
  const used = (registers: AddressOperand["base"], after: string): string[] =>
    registers[0] && !isFixedSlot(registers[0].slot) ? [slotName(registers[0].slot) + after] : [];
  const terms = [...used(base, suffix), ...used(uniform, ""), ...(offset ? [signedHex(offset)] : [])];
  const prefix = bank !== undefined ? `c[${hex(bank)}]` : descriptor ? `desc[${slotName(descriptor.slot)}]` : "";
  return `${prefix}[${terms.join("+") || "RZ"}]`;
}

export function formatInstruction(instruction: Instruction): string {
  const { name, uniform, modifiers, guard, outputs, inputs, memory, bulk } = instruction;
  const shown = (operands: Operand[]): string[] => operands.filter((operand) => !operand.continues).map(formatOperand);
  const isAlways = (operand: Instruction["guard"]): boolean => isFixedSlot(operand.slot) && !operand.negate;
  const addresses = [memory?.copyTo, memory?.address, memory?.copyFrom].flatMap((address) =>
    address ? [formatAddress(address)] : [],
  );
  if (bulk?.tensor) addresses.unshift(`[${slotName(bulk.tensor.tile.slot)}]`);
  const enable = memory?.enable && !isAlways(memory.enable) ? [memory.enable] : [];
  const mnemonic = [uniform && name !== "LDCU" && !name.startsWith("U") ? `U${name}` : name, ...modifiers].join(".");
  const operands = [...shown(outputs), ...addresses, ...shown([...inputs, ...enable])].join(", ");
  return `${isAlways(guard) ? "" : `@${formatOperand(guard)} `}${mnemonic} ${operands}`.trim();
}
