/** Integer and predicate instructions. */
import { FILES, type Operand, type Register } from "../instruction.js";
import { builderOf, type Decoded, type Decoders, type Encoding, immediate, pair, words } from "./encoding.js";

export const COMBINATIONS = ["AND", "OR", "XOR"];
export const COMPARISONS = ["F", "LT", "EQ", "LE", "GT", "NE", "GE", "T"];

const integer = builderOf("integer");

const unsigned = (e: Encoding, bit = 73): string | false => !e.bit(bit) && "U32";
const wideType = (e: Encoding): string => (e.bit(73) ? "S64" : "U64");
/** The high words of some operands. A 64-bit variant has them after the inputs of the 32-bit instruction. */
const highWords = (...lows: Operand[]): Operand[] => lows.flatMap((low) => pair(low).slice(1));
const carried = (e: Encoding): string | false => e.bit(74) && "X";
const carryIn = (e: Encoding, ...fields: number[]): Register[] =>
  e.bit(74) ? fields.map((at) => e.predicateIn(at)) : [];

/** The predicates that the mask of a P2R or R2P picks. */
function maskedPredicates(e: Encoding): Register[] {
  const first = e.uniform ? FILES.UP : FILES.P;
  const picked = [0, 1, 2, 3, 4, 5, 6].filter((index) => e.bit(32 + index));
  return picked.map((index) => ({ kind: "register", slot: first + index, continues: true }));
}

const special = (e: Encoding): Operand[] => [{ kind: "special", id: e.field(72, 8) }];
const byteOf = (e: Encoding): string | false => e.field(76, 2) > 0 && `B${e.field(76, 2)}`;

function multiply(e: Encoding, part: "WIDE" | "HI"): Decoded {
  const outputs = [...words(e.register(16), part === "WIDE" ? 2 : 1), e.predicateOut(81)];
  return integer(
    "IMAD",
    outputs,
    [e.a(), e.b(), ...pair(e.c("negate")), ...carryIn(e, 87)],
    part,
    unsigned(e),
    carried(e),
  );
}

function shiftAndAdd(e: Encoding): Decoded {
  const [high, extended] = [e.bit(80), e.bit(73)];
  const upper = high && !extended ? [e.c()] : [];
  const inputs = [e.a("negate"), e.b("negate"), ...upper, immediate(e.field(75, 5)), ...carryIn(e, 87)];
  return integer("LEA", [e.register(16), e.predicateOut(81)], inputs, high && "HI", carried(e), extended && "SX32");
}

function compare(e: Encoding): Decoded | undefined {
  const [isWide, extended] = [e.sm >= 100 && e.bit(80), e.bit(72)];
  if (isWide && extended) return undefined;
  const rest = isWide ? highWords(e.a(), e.b()) : extended ? [e.predicateIn(68)] : [];
  const inputs = [e.a(), e.b(), e.predicateIn(87), ...rest];
  const type = isWide ? wideType(e) : unsigned(e);
  const modifiers = [COMPARISONS[e.field(76, 3)], type, COMBINATIONS[e.field(74, 2)], extended && "EX"];
  return integer("ISETP", [e.predicateOut(81), e.predicateOut(84)], inputs, ...modifiers);
}

function predicateLogic(e: Encoding): Decoded {
  const tables = [e.field(64, 3) | (e.field(72, 5) << 3), e.field(16, 8)].map(immediate);
  const inputs = [e.predicateIn(87), e.predicateIn(77), e.predicateIn(68, e.uniform || e.bit(67)), ...tables];
  return integer("PLOP3", [e.predicateOut(81), e.predicateOut(84)], inputs, "LUT");
}

/** The forms that work on packed halves or bytes, or clamp at zero, are not decoded. */
function vectorMinMax(e: Encoding, name: string, inputs: Operand[]): Decoded | undefined {
  if (e.bit(73) || e.bit(74) || e.bit(76)) return undefined;
  return integer(name, [e.register(16)], [...inputs, e.predicateIn(87)], unsigned(e, 72));
}

function dotProduct(e: Encoding): Decoded | undefined {
  if (e.bit(75)) return undefined;
  const shape = e.bit(76) ? ["2A", e.bit(77) ? "HI" : "LO"] : ["4A"];
  const types = [`${e.bit(73) ? "S" : "U"}${e.bit(76) ? 16 : 8}`, e.bit(74) ? "S8" : "U8"];
  return integer("IDP", [e.register(16)], [e.a(), e.b(), e.c()], ...shape, ...types);
}

function add64(e: Encoding, name: string, terms: Operand[]): Decoded | undefined {
  if (e.bit(74) || e.field(81, 3) !== 7) return undefined;
  return integer(name, words(e.register(16), 2), terms.flatMap(pair), "64");
}

/** From sm_100, MOV and SEL have 64-bit variants, in the forms that they had no use for. */
const isWideMove = (e: Encoding): boolean => e.sm >= 100 && (e.swapped() || e.bit(80));

function move(e: Encoding): Decoded {
  if (!isWideMove(e)) return integer("MOV", [e.register(16)], [e.b()]);
  const literal = [immediate(e.signed(24, 32)), { ...immediate(e.signed(56, 32)), continues: true }];
  return integer("MOV", words(e.register(16), 2), e.form === 2 ? literal : pair(e.b()), "64");
}

function select(e: Encoding): Decoded {
  if (!isWideMove(e)) return integer("SEL", [e.register(16)], [e.a(), e.b(), e.predicateIn(87)]);
  const b = e.form === 3 ? e.register(32) : e.c();
  const high = b.kind === "immediate" ? [{ ...immediate(e.bit(64) ? -1 : 0), continues: true }] : highWords(b);
  return integer("SEL", words(e.register(16), 2), [e.a(), b, e.predicateIn(87), ...highWords(e.a()), ...high], "64");
}

/** From sm_100, IMNMX has more predicates. Compilers leave them unused, and only that case is decoded. */
function minMax(e: Encoding): Decoded | undefined {
  const inputs = [e.a(), e.b(), e.predicateIn(87)];
  if (e.sm < 100) return integer("IMNMX", [e.register(16)], inputs, unsigned(e));
  if (!e.bit(74) || e.field(77, 10) !== 0x3ff) return undefined;
  return integer("IMNMX", words(e.register(16), 2), [...inputs, ...highWords(e.a(), e.b())], wideType(e));
}

export const INTEGER: Decoders = {
  2: move,
  3: (e) =>
    e.form === 4 ? integer("P2R", [e.register(16)], [e.a(), e.b(), ...maskedPredicates(e)], byteOf(e)) : undefined,
  4: (e) => (e.form === 4 ? integer("R2P", maskedPredicates(e), [e.a(), e.b()], byteOf(e)) : undefined),
  7: select,
  12: compare,
  15: (e) => vectorMinMax(e, "VIMNMX3", [e.a(), e.b(), e.c()]),
  16: (e) => {
    const inputs = [e.a("negate"), e.b("negate"), e.c("negate"), ...carryIn(e, 87, 77)];
    return integer("IADD3", [e.register(16), e.predicateOut(81), e.predicateOut(84)], inputs, carried(e));
  },
  17: shiftAndAdd,
  18: (e) => {
    const inputs = [e.a(), e.b(), e.c(), immediate(e.field(72, 8)), e.predicateIn(87)];
    return integer("LOP3", [e.predicateOut(81), e.register(16)], inputs, "LUT", e.bit(80) && "PAND");
  },
  19: (e) => integer("IABS", [e.register(16)], [e.b()]),
  20: (e) => integer("VABSDIFF", [e.register(16), e.predicateOut(81)], [e.a(), e.b(), e.c()], unsigned(e)),
  22: (e) => (e.field(72, 3) === 0 ? integer("PRMT", [e.register(16)], [e.a(), e.b(), e.c()]) : undefined),
  23: minMax,
  25: (e) => {
    const type = ["S64", "U64", "S32", "U32"][e.field(73, 2)];
    const modifiers = [e.bit(76) ? "R" : "L", e.bit(75) && "W", type, e.bit(80) && "HI"];
    return integer("SHF", [e.register(16)], [e.a(), e.b(), e.c()], ...modifiers);
  },
  26: (e) => integer("SGXT", [e.register(16)], [e.a(), e.b()], e.bit(75) && "W", unsigned(e)),
  27: (e) => integer("BMSK", [e.register(16)], [e.a(), e.b()], e.bit(75) && "W"),
  28: predicateLogic,
  36: (e) =>
    integer("IMAD", [e.register(16)], [e.a(), e.b(), e.c("negate"), ...carryIn(e, 87)], unsigned(e), carried(e)),
  37: (e) => multiply(e, "WIDE"),
  38: dotProduct,
  39: (e) => multiply(e, "HI"),
  53: (e) => {
    if (e.sm < 100) return undefined;
    const terms = [e.a("negate"), e.b("negate")];
    if (e.bit(73)) return add64(e, "IADD", terms);
    return integer("IADD", [e.register(16), e.predicateOut(81)], [...terms, ...carryIn(e, 87)], carried(e));
  },
  54: (e) => (e.field(73, 2) ? undefined : integer("VIADD", [e.register(16)], [e.a("negate"), e.b("negate")])),
  70: (e) => vectorMinMax(e, "VIADDMNMX", [e.a(), e.b("negate"), e.c()]),
  72: (e) => vectorMinMax(e, "VIMNMX", [e.a(), e.b()]),
  256: (e) => integer("FLO", [e.register(16), e.predicateOut(81)], [e.b("negate")], unsigned(e), e.bit(74) && "SH"),
  257: (e) => integer("BREV", [e.register(16)], [e.b()]),
  265: (e) => integer("POPC", [e.register(16)], [e.b("negate")]),

  5: (e) => integer("CS2R", words(e.register(16), e.bit(80) ? 2 : 1), special(e), !e.bit(80) && "32"),
  203: (e) => integer("CS2UR", words(e.uniformRegister(16), e.bit(80) ? 2 : 1), special(e), !e.bit(80) && "32"),
  281: (e) => integer("S2R", [e.register(16)], special(e)),
  451: (e) => integer("S2UR", [e.uniformRegister(16)], special(e)),
};

/** From a uniform instruction's operation to that of its twin: the per-lane instruction with the same layout. */
export const UNIFORM_TWINS = new Map([
  ...[0x02, 0x03, 0x04, 0x07, 0x0c, 0x10, 0x11, 0x12, 0x16, 0x19, 0x1a, 0x1b, 0x1c, 0x24, 0x25].map(
    (operation): [number, number] => [operation + 0x80, operation],
  ),
  [0x4a, 0x48],
  [0x51, 0x08],
  [0x53, 0x0b],
  [0x54, 0x21],
  [0x55, 0x23],
  [0x56, 0x20],
  [0x5a, 0x106],
  [0x5c, 0x105],
  [0x5e, 0x45],
  [0x85, 0x17],
  [0xa6, 0x27],
  [0xbd, 0x100],
  [0xbe, 0x101],
  [0xbf, 0x109],
]);

/** Uniform instructions with no twin. */
export const UNIFORM_ONLY: Decoders = {
  151: (e) => add64(e, "IADD3", [e.a("negate"), e.b("negate"), e.c("negate")]),
};
