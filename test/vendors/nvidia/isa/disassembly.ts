/** Compares our reading of an instruction with nvdisasm's text. */
import { decode } from "../../../../src/vendors/nvidia/isa/decode/decode.js";
import { SPECIAL_REGISTERS } from "../../../../src/vendors/nvidia/isa/emulator/launch.js";
import { formatInstruction, slotName } from "../../../../src/vendors/nvidia/isa/format.js";
import { type Instruction, isFixedSlot } from "../../../../src/vendors/nvidia/isa/instruction.js";

export interface Line {
  address: number;
  bytes: Buffer;
  text: string;
  /** Where its label points. */
  target?: number;
}

/** Reads the output of `nvdisasm -c -hex`. */
export function parseListing(listing: string): Line[] {
  const labels = new Map(
    [...listing.matchAll(/^(\S+):\n(?=(?:\S+:\n)*\s+\/\*([0-9a-f]+)\*\/)/gm)].map((m) => [
      m[1],
      Number.parseInt(m[2]!, 16),
    ]),
  );
  const found = listing.matchAll(/\/\*([0-9a-f]{4,})\*\/\s+(.*?)\s*;\s*\/\* 0x(\w{16}) \*\/\s+\/\* 0x(\w{16})/g);
  return [...found].map(([, address, text, low, high]) => ({
    address: Number.parseInt(address!, 16),
    bytes: Buffer.from(high! + low!, "hex").reverse(),
    text: text!.replace(/\.reuse|\s*\(\*.*/g, ""),
    target: labels.get(text!.match(/`\((.*)\)/)?.[1]),
  }));
}

const HINTS = /^(STRONG|CONSTANT|PRIVATE|MMIO|SYS|GPU|SM|CTA|E[FL]|LU|NA|LTC\d+B|BYPASS|SPIN|RN|FTZ|U|16|MT?88)$/;
const ALIASES = /^(MOV|SHL|IADD|MMA|NOINC|NODEC|DEFER_BLOCKING|PARTIAL|BROADCAST|RECONVERGENT|RELIABLE)$/;

function parts(text: string) {
  const [, guard = "", mnemonic = "", rest = ""] = text.match(/^(@\S+ )?(\S+) ?(.*)/)!;
  const [name = "", ...modifiers] = mnemonic.split(".");
  return { guard, name, modifiers, operands: rest.split(/\s*,\s*/).map((operand) => operand.trim()) };
}

/** Of a double, the high word. */
function floatBits(text: string, isDouble: boolean): number {
  const value = text.endsWith("INF") ? Number(text.replace("INF", "Infinity")) : Number(text);
  return new Uint32Array((isDouble ? Float64Array : Float32Array).of(value).buffer).at(-1)!;
}

function normalOperand(operand: string, { unit, name }: Instruction, sm: number): string {
  const special = Object.entries(SPECIAL_REGISTERS).find(([key]) => operand === (key === "Z" ? "SRZ" : `SR_${key}`));
  if (special) return `SR${special[1]}`;
  if (name === "QSPC") return operand.replace(/[[\]]/g, "");
  if (operand.startsWith("SR"))
    return Object.values(SPECIAL_REGISTERS).some((id) => operand === `SR${id}`) ? operand : "SR";
  if (/^-?0x\w+$/.test(operand)) {
    const bits = Number(BigInt.asUintN(32, operand[0] === "-" ? -BigInt(operand.slice(1)) : BigInt(operand)));
    return /float|double/.test(unit) &&
      !name.startsWith("I2F") &&
      (bits & 0x7fffffff) > (unit === "float" ? 0x7f800000 : 0x7ff00000)
      ? "NAN"
      : String(bits);
  }
  if (/^[-+]?(\d|INF)/.test(operand)) return String(floatBits(operand, unit === "double"));
  if (operand.endsWith("NAN")) return "NAN";
  // Before sm_90 nvdisasm hides the descriptor, and it marks a pair only where a uniform register could be added.
  const address = sm < 90 ? operand.replace(/^desc\[\w+\]/, "") : operand;
  return address
    .replace("~", "-")
    .replace("+URZ", "")
    .replace(/\.64|\.U32|\.X\d+(?<=RZ\.X\d+)/, "")
    .replace(/\[(U?RZ|0x0)\]/g, "[]")
    .replace(/\[U?RZ\+/, "[");
}

function normal(text: string, instruction: Instruction, sm: number): string {
  const { guard, name, modifiers, operands } = parts(text);
  const { unit, memory } = instruction;
  const isLeftOut = (modifier: string) => HINTS.test(modifier) || (name === "UBLKRED" && !/^[GS]$/.test(modifier));
  const kept = modifiers.filter((modifier) => !ALIASES.test(modifier) && !(memory && isLeftOut(modifier)));
  if (name.endsWith("IMNMX") && /64/.test(modifiers.join()) && operands.length === 7) operands.pop();
  const shown = operands.filter(
    (operand) => !/^(U?PT|U?PR|desc\[\w+\])$/.test(operand) && !(unit === "collective" && /^U?RZ$/.test(operand)),
  );
  const implied = (modifier: string) =>
    (name.includes("MNMX") && modifier === "S32") || (name === "REDUX" && modifier === "AND");
  return [
    guard,
    name,
    kept.filter((m) => !implied(m)).join("."),
    ...shown.map((operand) => normalOperand(operand, instruction, sm)),
  ].join(" ");
}

/** The registers that the text names before its first source, as far as that can be told from text. */
function firstDestinations(text: string): string[] {
  const { name, operands } = parts(text);
  if (/^(NANOSLEEP|WARPGROUPSET|USETSHMSZ|CCTLT|PMTRIG)$/.test(name)) return [];
  const leading = /^U?P[\dT]$/.test(operands[0]!) && !/^(USETMAXREG|SYNCS)$/.test(name) ? 2 : 1;
  return operands.slice(0, leading).filter((operand) => /^U?[RP]\d+$/.test(operand));
}

function controlDifference(line: Line, instruction: Instruction): boolean {
  const [theirs, ours] = [parts(line.text), parts(formatInstruction(instruction))];
  const registers = (operands: string[]) =>
    operands
      .join(" ")
      .replace(/`.*/, "")
      .match(/!?\bU?[RP]\d+/g)
      ?.join() ?? "";
  const barrier = line.text.match(/ B(\d+)/)?.[1];
  const isRelative = instruction.target !== undefined && !instruction.modifiers.includes("ABS");
  return (
    theirs.guard !== ours.guard ||
    !theirs.name.startsWith(ours.name) ||
    instruction.modifiers.some((modifier) => !/PARTIAL|SAVE/.test(modifier) && !theirs.modifiers.includes(modifier)) ||
    (theirs.name !== "BAR" && registers(theirs.operands) !== registers(ours.operands)) ||
    (barrier !== undefined && !ours.operands.includes(`0x${Number(barrier).toString(16)}`)) ||
    (isRelative && line.target !== undefined && line.target !== line.address + 16 + instruction.target!)
  );
}

/** Undefined when the two agree. */
export function difference(line: Line, sm: number): string | undefined {
  const instruction = decode(line.bytes, 0, sm);
  const ours = formatInstruction(instruction);
  const report = `sm_${sm} ${Buffer.from(line.bytes).reverse().toString("hex")}: ${line.text}  <>  ${ours}`;
  if (instruction.unit === "unknown") return report;
  if (/32@(lo|hi)/.test(line.text)) return instruction.name === "MOV" ? undefined : report;
  if (instruction.name === "HADD2" && instruction.unit !== "opaque") {
    const [to, from] = parts(ours).operands;
    const half = instruction.modifiers[1];
    const widened = line.text.replace(/, -RZ(\.\w+)?/, "");
    return widened.endsWith(`HADD2.F32 ${to}, ${from}.${half}_${half}`) ? undefined : report;
  }
  if (instruction.unit === "opaque" || instruction.name === "HFMA2") {
    const written = instruction.outputs.filter(({ slot }) => !isFixedSlot(slot)).map(({ slot }) => slotName(slot));
    const agrees = line.text.includes(instruction.name) && parts(line.text).guard === parts(ours).guard;
    return agrees && firstDestinations(line.text).every((name) => written.includes(name)) ? undefined : report;
  }
  if (instruction.unit === "control" || /^(LEPC|BMOV)$/.test(instruction.name)) {
    return controlDifference(line, instruction) ? report : undefined;
  }
  return normal(line.text, instruction, sm) === normal(ours, instruction, sm) ? undefined : report;
}
