/** What the integer and predicate instructions compute. */
import { COMPARISONS } from "../decode/integer.js";
import { FILES, hasPairs, type Instruction, type Operand, WORD } from "../instruction.js";
import { comparison, extended, ignoresOtherSide, isSet, type Operation, single, type Words } from "./operation.js";
import { lanesOf } from "./value.js";

const has = (instruction: Instruction, modifier: string): boolean => instruction.modifiers.includes(modifier);

/** An addend as the adder sees it. Negation is a complement plus one, and with a carry in, the carry is that one. */
function addend(instruction: Instruction, at: number): (word: number) => number {
  if (!instruction.inputs[at]?.negate) return (word) => word >>> 0;
  const one = has(instruction, "X") ? 0 : 1;
  return (word) => (~word >>> 0) + one;
}

/** The sum of the first `count` inputs and any carries after them. Each carry out stands for one unit of overflow. */
function add(instruction: Instruction, count: 2 | 3): Operation {
  const [a, b, c] = [addend(instruction, 0), addend(instruction, 1), addend(instruction, 2)];
  const carried = has(instruction, "X");
  return {
    run(x, out) {
      const carries = !carried ? 0 : count === 3 ? x[3] + x[4] : x[2];
      const sum = a(x[0]) + b(x[1]) + (count === 3 ? c(x[2]) : 0) + carries;
      out[0] = sum | 0;
      out[1] = sum >= WORD ? 1 : 0;
      out[2] = sum >= 2 * WORD ? 1 : 0;
    },
  };
}

function add64({ inputs }: Instruction): Operation {
  return {
    run(x, out) {
      let [low, high] = [0, 0];
      for (let at = 0; at < inputs.length; at += 2) {
        const sign = inputs[at]?.negate ? -1 : 1;
        low += sign * ((x[at] ?? 0) >>> 0);
        high += sign * (x[at + 1] ?? 0);
      }
      out[0] = low | 0;
      out[1] = (high + Math.floor(low / WORD)) | 0;
    },
  };
}

function productHigh(a: number, b: number, signed: boolean): number {
  const [left, right] = signed ? [a, b] : [a >>> 0, b >>> 0];
  // The double is off by less than 2^12, and the low word is exact, so rounding gives the exact high word.
  return Math.round((left * right - (Math.imul(a, b) >>> 0)) / WORD) >>> 0;
}

function multiply(instruction: Instruction): Operation {
  const [signed, carried, wide] = [!has(instruction, "U32"), has(instruction, "X"), has(instruction, "WIDE")];
  const c = addend(instruction, 2);
  if (!wide && !has(instruction, "HI"))
    return single((x) => (Math.imul(x[0], x[1]) + c(x[2]) + (carried ? x[3] : 0)) | 0);
  const flip = instruction.inputs[2]?.negate ? -1 : 0;
  return {
    run(x, out) {
      const low = (Math.imul(x[0], x[1]) >>> 0) + c(x[2]) + (carried ? x[4] : 0);
      const high = productHigh(x[0], x[1], signed) + ((x[3] ^ flip) >>> 0) + Math.floor(low / WORD);
      out[0] = wide ? low | 0 : high | 0;
      out[1] = wide ? high | 0 : Number(high >= WORD);
      out[2] = high >= WORD ? 1 : 0;
    },
  };
}

/** The high word of `high:low << shift`, for a shift below 32. */
const funnel = (low: number, high: number, shift: number): number =>
  shift === 0 ? high : (high << shift) | (low >>> (32 - shift));

function shiftAndAdd(instruction: Instruction): Operation {
  const [high, isExtended, carried] = [has(instruction, "HI"), has(instruction, "SX32"), has(instruction, "X")];
  const [a, b] = [addend(instruction, 0), addend(instruction, 1)];
  const shiftAt = high && !isExtended ? 3 : 2;
  return {
    run(x, out) {
      const shifted = high ? funnel(x[0], isExtended ? x[0] >> 31 : x[2], x[shiftAt]) : x[0] << x[shiftAt];
      const sum = a(shifted) + b(x[1]) + (carried ? (x[shiftAt + 1] ?? 0) : 0);
      out[0] = sum | 0;
      out[1] = sum >= WORD ? 1 : 0;
    },
  };
}

function shift(instruction: Instruction): Operation {
  const [right, wraps, high] = [has(instruction, "R"), has(instruction, "W"), has(instruction, "HI")];
  const bits = has(instruction, "S64") || has(instruction, "U64") ? 64 : 32;
  const signed = has(instruction, "S64") || has(instruction, "S32");
  // Word 0 is the low one; the words outside are what is shifted in.
  const wordAt = (x: Words, at: number): number =>
    at < 0 ? 0 : at === 0 ? x[0] : at === 1 ? x[2] : signed ? x[2] >> 31 : 0;
  return single((x) => {
    const count = wraps ? x[1] & (bits - 1) : Math.min(x[1] >>> 0, bits);
    const lowestBit = (high ? 32 : 0) + (right ? count : -count);
    const [at, within] = [lowestBit >> 5, lowestBit & 31];
    return within === 0 ? wordAt(x, at) : funnel(wordAt(x, at), wordAt(x, at + 1), 32 - within);
  });
}

function lookUp(table: number, a: number, b: number, c: number): number {
  const forC = (bits: number): number => (-(bits & 1) & ~c) | (-((bits >> 1) & 1) & c);
  const forB = (bits: number): number => (forC(bits) & ~b) | (forC(bits >> 2) & b);
  return (forB(table) & ~a) | (forB(table >> 4) & a);
}

/** Whether a truth table gives the same for every value of the unknown inputs. */
function tableIgnores(table: number, x: Words, unknown: number): boolean {
  const tried = (guess: number, at: 0 | 1 | 2): number => (isSet(unknown, at) ? -((guess >> at) & 1) : x[at]);
  const result = (guess: number): number => lookUp(table, tried(guess, 0), tried(guess, 1), tried(guess, 2));
  return unknown < 8 && [1, 2, 3, 4, 5, 6, 7].every((guess) => result(guess) === result(0));
}

function logic(instruction: Instruction): Operation {
  const isAnd = has(instruction, "PAND");
  return {
    run(x, out) {
      out[1] = lookUp(x[3], x[0], x[1], x[2]);
      out[0] = isAnd ? Number(out[1] !== 0) & x[4] : Number(out[1] !== 0) | x[4];
    },
  };
}

const predicateLogic: Operation = {
  run(x, out) {
    out[0] = lookUp(x[3], x[0], x[1], x[2]) & 1;
    out[1] = lookUp(x[4], x[0], x[1], x[2]) & 1;
  },
  ignores(x, unknown) {
    const spread: Words = [-x[0], -x[1], -x[2], 0, 0, 0, 0, 0, 0];
    return tableIgnores(x[3], spread, unknown) && tableIgnores(x[4], spread, unknown);
  },
};

function compare(instruction: Instruction): Operation {
  // The comparison's code has one bit each for less, equal and greater.
  const accepted = COMPARISONS.indexOf(instruction.modifiers[0] ?? "");
  const [order, isExtended] = [ordering(instruction), has(instruction, "EX")];
  return comparison(instruction.modifiers, (x) =>
    isExtended && x[0] === x[1] ? x[3] === 1 : isSet(accepted, order(x) + 1),
  );
}

/** -1, 0 or 1 as the first operand is less than, equal to or greater than the second. */
function ordering(instruction: Instruction): (x: Words) => number {
  const bias = has(instruction, "U32") || has(instruction, "U64") ? 1 << 31 : 0;
  if (!hasPairs(instruction)) return (x) => Math.sign((x[0] ^ bias) - (x[1] ^ bias));
  return (x) => Math.sign((x[3] ^ bias) - (x[4] ^ bias) || (x[0] >>> 0) - (x[1] >>> 0));
}

/** Selects the first operand or the second, with its high word if it has one. */
function choice(takesFirst: (x: Words) => boolean): Operation {
  return {
    run(x, out) {
      const isFirst = takesFirst(x);
      out[0] = isFirst ? x[0] : x[1];
      out[1] = isFirst ? x[3] : x[4];
    },
  };
}

function extreme(instruction: Instruction): (a: number, b: number, wantsLeast: number) => number {
  const bias = has(instruction, "U32") ? 1 << 31 : 0;
  return (a, b, wantsLeast) => ((a ^ bias) < (b ^ bias) === (wantsLeast === 1) ? a : b);
}

function minMax(instruction: Instruction): Operation {
  const order = ordering(instruction);
  return choice((x) => order(x) < 0 === (x[2] === 1));
}

function permute([low, selectors, high]: Words): number {
  let result = 0;
  for (let at = 0; at < 4; at++) {
    const selector = selectors >> (4 * at);
    const byte = ((selector & 4 ? high : low) >> (8 * (selector & 3))) & 0xff;
    result |= (selector & 8 ? -(byte >> 7) & 0xff : byte) << (8 * at);
  }
  return result;
}

const bitCount = (word: number, wraps: boolean): number => (wraps ? word & 31 : Math.min(word >>> 0, 32));

function extend(instruction: Instruction): Operation {
  const [signed, wraps] = [!has(instruction, "U32"), has(instruction, "W")];
  return single((x) => {
    const bits = bitCount(x[1], wraps);
    return bits === 0 ? 0 : extended(x[0], bits, signed);
  });
}

function findLeadingOne(instruction: Instruction): Operation {
  const [signed, fromTop, flip] = [!has(instruction, "U32"), has(instruction, "SH"), complement(instruction)];
  return {
    run(x, out) {
      const word = x[0] ^ flip;
      const zeros = Math.clz32(signed && word < 0 ? ~word : word);
      out[0] = zeros === 32 ? -1 : fromTop ? zeros : 31 - zeros;
      out[1] = Number(zeros !== 32);
    },
  };
}

const complement = ({ inputs }: Instruction): number => (inputs[0]?.negate ? -1 : 0);

function reverse(word: number): number {
  let result = 0;
  for (let bit = 0; bit < 32; bit++) result = (result << 1) | ((word >> bit) & 1);
  return result;
}

function dotProduct({ modifiers }: Instruction): Operation {
  const part = (word: number, at: number, type = "U8"): number => {
    const bits = Number(type.slice(1));
    return extended(word >> (bits * at), bits, type.startsWith("S"));
  };
  const [left, right] = modifiers.slice(-2);
  const [terms, skipped] = [modifiers[0] === "2A" ? [0, 1] : [0, 1, 2, 3], modifiers.includes("HI") ? 2 : 0];
  return single((x) => terms.reduce((sum, at) => sum + part(x[0], at, left) * part(x[1], skipped + at, right), x[2]));
}

/** The bit of the register that each predicate goes to or comes from. */
function predicateBits({ modifiers, uniform }: Instruction, predicates: Operand[]): number[] {
  const first = 8 * Number(modifiers[0]?.slice(1) ?? 0) - (uniform ? FILES.UP : FILES.P);
  return predicates.map((predicate) => (predicate.kind === "register" ? first + predicate.slot : 0));
}

function packPredicates(instruction: Instruction): Operation {
  const bits = predicateBits(instruction, instruction.inputs.slice(2));
  return single((x) => bits.reduce((word, bit, at) => (word & ~(1 << bit)) | ((x[at + 2] ?? 0) << bit), x[0]));
}

function unpackPredicates(instruction: Instruction): Operation {
  const bits = predicateBits(instruction, instruction.outputs);
  return {
    run(x, out) {
      for (const [at, bit] of bits.entries()) out[at] = (x[0] >> bit) & 1;
    },
  };
}

const move = (): Operation => ({
  run(x, out) {
    out[0] = x[0];
    out[1] = x[1];
  },
});

export const SELECT: Operation = { ...choice((x) => x[2] === 1), ignores: ignoresOtherSide };

export const INTEGER_OPERATIONS: Record<string, (instruction: Instruction) => Operation> = {
  MOV: move,
  HFMA2: move,
  S2R: move,
  S2UR: move,
  CS2R: () => ({ run: (x, out) => void out.fill(x[0]) }),
  SEL: () => SELECT,
  IADD3: (instruction) => (has(instruction, "64") ? add64(instruction) : add(instruction, 3)),
  IADD: (instruction) => (has(instruction, "64") ? add64(instruction) : add(instruction, 2)),
  VIADD: (instruction) => add(instruction, 2),
  IMAD: multiply,
  LEA: shiftAndAdd,
  SHF: shift,
  LOP3: logic,
  PLOP3: () => predicateLogic,
  ISETP: compare,
  IMNMX: minMax,
  VIMNMX: minMax,
  VIMNMX3: (instruction) => {
    const pick = extreme(instruction);
    return single((x) => pick(pick(x[0], x[1], x[3]), x[2], x[3]));
  },
  VIADDMNMX: (instruction) => {
    const [pick, b] = [extreme(instruction), addend(instruction, 1)];
    return single((x) => pick((x[0] + b(x[1])) | 0, x[2], x[3]));
  },
  IABS: () => single((x) => Math.abs(x[0])),
  VABSDIFF: (instruction) => {
    const bias = has(instruction, "U32") ? 1 << 31 : 0;
    return single((x) => Math.abs((x[0] ^ bias) - (x[1] ^ bias)) + x[2]);
  },
  PRMT: () => single(permute),
  SGXT: extend,
  BMSK: (instruction) => {
    const wraps = has(instruction, "W");
    return single((x) => (((2 ** bitCount(x[1], wraps) - 1) * 2 ** bitCount(x[0], wraps)) % WORD) | 0);
  },
  FLO: findLeadingOne,
  POPC: (instruction) => single((x) => lanesOf(x[0] ^ complement(instruction)).length),
  BREV: () => single((x) => reverse(x[0])),
  IDP: dotProduct,
  P2R: packPredicates,
  R2P: unpackPredicates,
};
