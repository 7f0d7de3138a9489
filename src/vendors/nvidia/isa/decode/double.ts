/** Double-precision instructions that round to nearest, and conversions to and from other floats. */
import type { Operand } from "../instruction.js";
import { builderOf, type Decoded, type Decoders, type Encoding, immediate, pair, words } from "./encoding.js";
import { COMPARISONS, INTEGER_ROUNDINGS, integerType, PAIR, second, WORD } from "./float.js";
import { COMBINATIONS } from "./integer.js";

/** The two words of a double. An immediate encodes only the high word, which then comes first, as in the text. */
function doubleWords(operand: Operand): Operand[] {
  return operand.kind === "immediate" ? [operand, { ...immediate(0), continues: true }] : pair(operand);
}

const double = builderOf("double");

function arithmetic(e: Encoding, name: string, operands: Operand[]): Decoded | undefined {
  return e.field(78, 2) === 0 ? double(name, words(e.register(16), 2), operands.flatMap(doubleWords)) : undefined;
}

/** `HADD2.F32 R, -RZ, half` widens a half. Before sm_80 the zero comes second. */
function widenHalf(e: Encoding): Decoded | undefined {
  const isZeroFirst = e.field(24, 8) === 255 && e.field(72, 9) === 0x41 && e.field(61, 3) === 1;
  const isZeroSecond = e.field(32, 8) === 255 && (e.field(72, 9) & ~4) === 0x48 && e.field(62, 2) === 2;
  if (e.form !== 1 || !(isZeroFirst || isZeroSecond)) return undefined;
  const half = e.bit(isZeroFirst ? 60 : 74) ? "H1" : "H0";
  return double("HADD2", [e.register(16)], [e.register(isZeroFirst ? 32 : 24)], "F32", half);
}

export const DOUBLE: Decoders = {
  40: (e) => arithmetic(e, "DMUL", [e.a("both"), e.b("both")]),
  41: (e) => arithmetic(e, "DADD", [e.a("both"), e.c("both")]),
  42: (e) => {
    // The first and last codes stand for a minimum and a maximum.
    if (e.field(76, 4) % 15 === 0) return undefined;
    const [[a, aRest], [b, bRest]] = [doubleWords(e.a("both")), doubleWords(second(e))];
    const inputs = [a, b, e.predicateIn(87), aRest, bRest].flatMap((input) => input ?? []);
    const modifiers = [COMPARISONS[e.field(76, 4)], COMBINATIONS[e.field(74, 2)]];
    return double("DSETP", [e.predicateOut(81), e.predicateOut(84)], inputs, ...modifiers);
  },
  43: (e) => arithmetic(e, "DFMA", [e.a("both"), e.b("both"), e.c("both")]),
  48: widenHalf,
  264: (e) => (e.field(72, 6) === 24 ? double("MUFU", [e.register(16)], [e.b("both")], "RCP64H") : undefined),
  272: (e) => {
    const [to, from] = [e.field(75, 3), e.field(84, 3)];
    if (e.field(78, 3) !== 0) return undefined;
    if (to === WORD && from === PAIR) return double("F2F", [e.register(16)], doubleWords(e.b("both")), "F32", "F64");
    return to === PAIR && from === WORD
      ? double("F2F", words(e.register(16), 2), [e.b("both")], "F64", "F32")
      : undefined;
  },
  273: (e) => {
    const size = e.field(75, 2);
    if (e.field(84, 3) !== PAIR || size < WORD || e.bit(77) || e.bit(80)) return undefined;
    const modifiers = [integerType(size, e.bit(72)), "F64", INTEGER_ROUNDINGS[e.field(78, 2)]];
    return double("F2I", words(e.register(16), size - 1), doubleWords(e.b("both")), ...modifiers);
  },
  274: (e) => {
    const size = e.field(84, 2);
    if (e.field(75, 3) !== PAIR || (size < WORD && e.field(60, 2) !== 0) || e.field(78, 2) !== 0) return undefined;
    const inputs = size === PAIR ? pair(e.b()) : [e.b()];
    return double("I2F", words(e.register(16), 2), inputs, "F64", integerType(size, e.bit(74)));
  },
  275: (e) => {
    if (e.field(75, 3) !== PAIR || e.field(84, 3) !== PAIR) return undefined;
    const rounding = INTEGER_ROUNDINGS[e.field(78, 2)];
    return double("FRND", words(e.register(16), 2), doubleWords(e.b("both")), "F64", rounding);
  },
};
