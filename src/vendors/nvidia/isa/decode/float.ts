/** Single-precision instructions, which integer division and indices made from coordinates compile to. */
import type { Operand } from "../instruction.js";
import { builderOf, type Decoded, type Decoders, type Encoding, words } from "./encoding.js";
import { COMBINATIONS } from "./integer.js";

export const COMPARISONS = "F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T".split(" ");
const ROUNDINGS = [undefined, "RM", "RP", "RZ"];
export const INTEGER_ROUNDINGS = [undefined, "FLOOR", "CEIL", "TRUNC"];
/** The codes of 4 and 8 bytes in a conversion's size fields, which hold the logarithm of the size. */
export const [WORD, PAIR] = [2, 3];

const float = builderOf("float");

const operandsAndPredicate = (e: Encoding): Operand[] => [e.a("both"), e.b("both"), e.predicateIn(87)];
const flushed = (e: Encoding): string | false => e.bit(80) && "FTZ";
export const second = (e: Encoding): Operand => (e.swapped() ? e.c("both") : e.b("both"));

function arithmetic(e: Encoding, name: string, inputs: Operand[]): Decoded | undefined {
  if (e.bit(76)) return undefined;
  return float(name, [e.register(16)], inputs, flushed(e), ROUNDINGS[e.field(78, 2)], e.bit(77) && "SAT");
}

export function integerType(size: number, signed: boolean): string | false {
  return !(signed && size === WORD) && `${signed ? "S" : "U"}${8 << size}`;
}

function toFloat(e: Encoding): Decoded | undefined {
  const [size, source] = [e.field(84, 2), e.b()];
  const picksPart = e.form !== 4 && e.field(60, 2) !== 0;
  if (e.field(75, 3) !== WORD || picksPart || (size > WORD && source.kind !== "register")) return undefined;
  const inputs = size > WORD && source.kind === "register" ? words(source, 2) : [source];
  return float("I2F", [e.register(16)], inputs, integerType(size, e.bit(74)), ROUNDINGS[e.field(78, 2)]);
}

function toInteger(e: Encoding): Decoded | undefined {
  const size = e.field(75, 2);
  if (e.field(84, 3) !== WORD || size < WORD) return undefined;
  const modifiers = [flushed(e), integerType(size, e.bit(72)), INTEGER_ROUNDINGS[e.field(78, 2)], e.bit(77) && "NTZ"];
  return float("F2I", words(e.register(16), size - 1), [e.b("both")], ...modifiers);
}

/** `HFMA2 R, -RZ, RZ, high, low` is how the compiler loads an immediate on an idle pipe. */
function halfImmediate(e: Encoding): Decoded | undefined {
  if (e.form !== 2 || e.field(24, 8) !== 255 || e.field(64, 8) !== 255 || e.field(72, 14) !== 1) return undefined;
  return { name: "HFMA2", unit: "integer", outputs: [e.register(16)], inputs: [e.c()] };
}

export const FLOAT: Decoders = {
  8: (e) => float("FSEL", [e.register(16)], operandsAndPredicate(e), flushed(e)),
  9: (e) => {
    if (e.bit(65) || e.bit(82)) return undefined;
    return float("FMNMX", [e.register(16)], operandsAndPredicate(e), flushed(e), e.bit(81) && "NAN");
  },
  11: (e) => {
    const modifiers = [COMPARISONS[e.field(76, 4)], flushed(e), COMBINATIONS[e.field(74, 2)]];
    return float("FSETP", [e.predicateOut(81), e.predicateOut(84)], operandsAndPredicate(e), ...modifiers);
  },
  32: (e) => (e.field(84, 3) === 4 ? arithmetic(e, "FMUL", [e.a("both"), e.b("both")]) : undefined),
  33: (e) => arithmetic(e, "FADD", [e.a("both"), second(e)]),
  35: (e) => arithmetic(e, "FFMA", [e.a("both"), e.b("both"), e.c("both")]),
  49: halfImmediate,
  69: (e) => float("I2FP", [e.register(16)], [e.b()], "F32", e.bit(74) ? "S32" : "U32", ROUNDINGS[e.field(78, 2)]),
  258: (e) => float("FCHK", [e.predicateOut(81)], [e.a("both"), e.b("both")]),
  261: toInteger,
  262: toFloat,
  263: (e) => {
    if (e.field(75, 3) !== WORD || e.field(84, 3) !== WORD) return undefined;
    return float("FRND", [e.register(16)], [e.b("both")], flushed(e), INTEGER_ROUNDINGS[e.field(78, 2)]);
  },
  264: (e) => (e.field(72, 6) === 16 ? float("MUFU", [e.register(16)], [e.b("both")], "RCP") : undefined),
  273: toInteger,
  274: toFloat,
};

/** Operation 53 is HFMA2 before sm_100, and IADD from then on. */
export const HALF_IMMEDIATE: Decoders = { 53: halfImmediate };
