/**
 * An address as sums and products of what the kernel started with, in integers that never wrap. The low word holds the
 * whole formula, since the high word only carries it on.
 */
import { ancestorsOf, type Computed, keyOf, originalOf, wordOf } from "../../isa/emulator/history.js";
import type { Touch } from "../../isa/emulator/touch.js";
import type { Cell } from "../../isa/emulator/value.js";
import { type Case, OutOfTime } from "./case.js";
import { joined, otherHalf, parameterOf } from "./pointer.js";

/** `scale` times the factors. */
export interface Term {
  scale: bigint;
  factors: Cell[];
}

/** Values to use for some cells in place of their own, by `keyOf`. */
export type Overrides = Map<number, bigint>;

/** A formula of this size is evaluated whatever the time. */
const QUICK_CELLS = 500;

/** The truth tables of `a | b`, `a ^ b` and `a | b | c`, which add where no bits meet. */
const ADDING_TABLES = [0xfc, 0x3c, 0xfe];

const AND_TABLE = 0xc0;

/** One that rounds down to a multiple of a power of two. */
const isRoundingMask = (mask: number): boolean => mask < 0 && mask >= -(2 ** 24) && (-mask & ~mask) === 0;

function termsOfInstruction({ step, inputs, output }: Computed, cell: Cell): Term[] | undefined {
  const { name, modifiers, inputs: operands } = step.instruction;
  const word = (at: number): number => inputs[at]?.at(cell.lane) ?? Number.NaN;
  const factor = (at: number): Cell[] => (inputs[at] ? [originalOf({ value: inputs[at], lane: cell.lane })] : []);
  const term = (at: number, scale = 1n): Term => ({
    scale: operands[at]?.negate ? -scale : scale,
    factors: factor(at),
  });
  const shifted = (by: number): Term[] | undefined => (by >= 0 && by < 32 ? [term(0, 1n << BigInt(by))] : undefined);
  if (name === "LOP3" && word(3) === AND_TABLE && isRoundingMask(word(1)))
    return [term(0), { scale: -BigInt(word(0) & ~word(1) || 0), factors: [] }];
  if (name === "LOP3") {
    const addends = word(3) === 0xfe ? [0, 1, 2] : [0, 1];
    const adds =
      ADDING_TABLES.includes(word(3)) &&
      addends.reduce((sum, at) => sum + (word(at) >>> 0), 0) === (wordOf(cell) ?? -1) >>> 0;
    return adds ? addends.map((at) => term(at)) : undefined;
  }
  if (output !== 0 || modifiers.includes("X") || modifiers.includes("HI")) return undefined;
  const stride = modifiers.includes("64") ? 2 : 1;
  if (name === "IADD3") return [term(0), term(stride), term(2 * stride)];
  if (name === "IADD" || name === "VIADD") return [term(0), term(stride)];
  if (name === "IMAD") return [{ scale: 1n, factors: [...factor(0), ...factor(1)] }, term(2)];
  if (name === "LEA") return shifted(word(2))?.concat(term(1));
  return name === "SHF" && modifiers.includes("L") ? shifted(word(1)) : undefined;
}

/** Undefined for a leaf: a word that is not a sum or a product of known words. */
export function termsOf(cell: Cell): Term[] | undefined {
  const { origin } = cell.value;
  const terms = origin.kind === "computed" ? termsOfInstruction(origin, cell) : undefined;
  const isKnown = terms?.every(({ factors }) => factors.every((factor) => wordOf(factor) !== undefined));
  return isKnown ? terms : undefined;
}

const factorsOf = (cell: Cell): Cell[] => termsOf(cell)?.flatMap(({ factors }) => factors) ?? [];

export class Formula {
  /** Oldest first. */
  readonly cells: Cell[];
  readonly leaves: Cell[];
  /** All that the low word was made from, through divisions and masks too. */
  readonly sources: Cell[];
  readonly values: Map<number, bigint>;
  /** The address if nothing had wrapped. */
  readonly total: bigint;
  private readonly terms = new Map<number, Term[] | undefined>();
  private readonly sum: Term[];
  /** The words that only the high word of the address was made from. */
  private readonly highOnly: Set<number>;

  constructor(
    private readonly given: Case,
    readonly touch: Touch,
    readonly lane: number,
  ) {
    const cellsAt = (word: 0 | 1): Cell[] =>
      [touch.base[word], touch.uniform[word]].flatMap((value) => (value ? [originalOf({ value, lane })] : []));
    const lows = cellsAt(0);
    this.sum = lows.map((cell, at) => ({ scale: BigInt(at === 0 ? touch.operand.scale : 1), factors: [cell] }));
    this.sum.push({ scale: BigInt(touch.operand.offset), factors: [] });
    this.cells = ancestorsOf(lows, factorsOf);
    for (const cell of this.cells) this.terms.set(keyOf(cell), termsOf(cell));
    this.leaves = this.cells.filter((cell) => !this.terms.get(keyOf(cell)));
    this.sources = ancestorsOf(lows);
    this.highOnly = new Set(ancestorsOf(cellsAt(1)).map(keyOf));
    for (const cell of this.sources) this.highOnly.delete(keyOf(cell));
    this.values = this.evaluate(new Map());
    this.total = sumOf(this.sum, this.values);
  }

  /** The high word that makes a leaf a 64-bit number. */
  highOf(leaf: Cell): Cell | undefined {
    const high = otherHalf(this.given, leaf, "high");
    const isScalar = /^(\*|[iu]64$|(unsigned )?long)/.test(parameterOf(this.given, leaf)?.type ?? "");
    return high && (isScalar || this.highOnly.has(keyOf(high))) ? high : undefined;
  }

  private leafValue(leaf: Cell): bigint {
    const high = this.highOf(leaf);
    const wide = high && joined(leaf, high);
    return wide === undefined ? BigInt(wordOf(leaf) ?? 0) : BigInt.asIntN(64, wide);
  }

  private evaluate(overrides: Overrides): Map<number, bigint> {
    if (this.cells.length > QUICK_CELLS && this.given.deadline(1)()) throw new OutOfTime();
    const values = new Map<number, bigint>();
    for (const cell of this.cells) {
      const [key, terms] = [keyOf(cell), this.terms.get(keyOf(cell))];
      // A hash multiplies on and on; past this size only "too large" matters.
      values.set(key, overrides.get(key) ?? (terms ? BigInt.asIntN(192, sumOf(terms, values)) : this.leafValue(cell)));
    }
    return values;
  }

  totalWith(overrides: Overrides): bigint {
    return sumOf(this.sum, this.evaluate(overrides));
  }

  valueOf(cell: Cell): bigint {
    return this.values.get(keyOf(cell)) ?? 0n;
  }

  /** How many bytes some leaves move the address by. */
  shareOf(...leaves: Cell[]): bigint {
    return this.total - this.totalWith(new Map(leaves.map((leaf) => [keyOf(leaf), 0n])));
  }

  /** How many bytes the address moves when a leaf grows by one. */
  stepOf(leaf: Cell): bigint {
    return this.totalWith(new Map([[keyOf(leaf), this.valueOf(leaf) + 1n]])) - this.total;
  }

  /** The sums and products that a cell goes into, oldest first. */
  usersOf(cell: Cell): Cell[] {
    const reached = new Set([keyOf(cell)]);
    return this.cells.filter((user) => {
      const uses = this.terms
        .get(keyOf(user))
        ?.some(({ factors }) => factors.some((factor) => reached.has(keyOf(factor))));
      return uses && reached.add(keyOf(user));
    });
  }
}

function sumOf(terms: Term[], values: Map<number, bigint>): bigint {
  return terms.reduce(
    (sum, { scale, factors }) =>
      sum + factors.reduce((product, factor) => product * (values.get(keyOf(factor)) ?? 0n), scale),
    0n,
  );
}
