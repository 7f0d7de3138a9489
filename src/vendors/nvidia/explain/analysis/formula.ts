/**
 * An address as sums and products of what the kernel started with, in integers that never wrap. The low word holds the
 * whole formula, since the high word only carries it on, or repeats a part of it.
 */

import { COST } from "../../isa/emulator/budget.js";
import { ancestorsOf, type Computed, keyOf, originalOf, wordOf } from "../../isa/emulator/provenance.js";
import type { LaneValue, MemoryAccess } from "../../isa/emulator/value.js";
import { type Context, OverBudget } from "./context.js";
import { joined, otherHalf, parameterOf } from "./pointer.js";
import { clusterWindowOf } from "./validity.js";

/** `scale` times the factors. */
export interface Term {
  scale: bigint;
  factors: LaneValue[];
}

/** Numbers that replace some lane values, by `keyOf`. */
export type Overrides = Map<number, bigint>;

/** A formula of this size is evaluated even when the budget is spent. */
const QUICK_VALUES = 500;

/** The truth tables of `a | b`, `a ^ b` and `a | b | c`, which add where no bits meet. */
const ADDING_TABLES = [0xfc, 0x3c, 0xfe];

const AND_TABLE = 0xc0;

/** Whether a mask rounds down to a multiple of a power of two. */
const isRoundingMask = (mask: number): boolean => mask < 0 && mask >= -(2 ** 24) && (-mask & ~mask) === 0;

function termsOfInstruction({ step, inputs, output }: Computed, laneValue: LaneValue): Term[] | undefined {
  const { name, modifiers, inputs: operands } = step.instruction;
  const word = (at: number): number => inputs[at]?.at(laneValue.lane) ?? Number.NaN;
  const factor = (at: number): LaneValue[] =>
    inputs[at] ? [originalOf({ value: inputs[at], lane: laneValue.lane })] : [];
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
      addends.reduce((sum, at) => sum + (word(at) >>> 0), 0) === (wordOf(laneValue) ?? -1) >>> 0;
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
export function termsOf(laneValue: LaneValue): Term[] | undefined {
  const { origin } = laneValue.value;
  const terms = origin.kind === "computed" ? termsOfInstruction(origin, laneValue) : undefined;
  const isKnown = terms?.every(({ factors }) => factors.every((factor) => wordOf(factor) !== undefined));
  return isKnown ? terms : undefined;
}

const factorsOf = (laneValue: LaneValue): LaneValue[] => termsOf(laneValue)?.flatMap(({ factors }) => factors) ?? [];

export class Formula {
  /** Oldest first. */
  readonly laneValues: LaneValue[];
  readonly leaves: LaneValue[];
  /** All that the low word was made from, through divisions and masks too. */
  readonly sources: LaneValue[];
  readonly values: Map<number, bigint>;
  /** The address if nothing had wrapped. */
  readonly total: bigint;
  /** What names the block in a shared address. It is no part of `total`. */
  readonly window: bigint;
  private readonly terms = new Map<number, Term[] | undefined>();
  private readonly sum: Term[];
  /** The words that only the high word of the address was made from, by `keyOf`, oldest first. */
  private readonly highOnly: Map<number, LaneValue>;

  constructor(
    private readonly context: Context,
    readonly access: MemoryAccess,
    readonly lane: number,
  ) {
    const laneValuesAt = (word: 0 | 1): LaneValue[] =>
      [access.base[word], access.uniform[word]].flatMap((value) => (value ? [originalOf({ value, lane })] : []));
    const lows = laneValuesAt(0);
    this.sum = lows.map((laneValue, at) => ({
      scale: BigInt(at === 0 ? access.operand.scale : 1),
      factors: [laneValue],
    }));
    this.window = access.operand.space === "shared" ? BigInt(clusterWindowOf(context, access.address(lane))) : 0n;
    this.sum.push({ scale: BigInt(access.operand.offset) - this.window, factors: [] });
    this.laneValues = ancestorsOf(lows, factorsOf);
    for (const laneValue of this.laneValues) this.terms.set(keyOf(laneValue), termsOf(laneValue));
    this.leaves = this.laneValues.filter((laneValue) => !this.terms.get(keyOf(laneValue)));
    this.sources = ancestorsOf(lows);
    this.highOnly = new Map(ancestorsOf(laneValuesAt(1)).map((laneValue) => [keyOf(laneValue), laneValue]));
    for (const laneValue of this.sources) this.highOnly.delete(keyOf(laneValue));
    this.values = this.evaluate(new Map());
    this.total = sumOf(this.sum, this.values);
  }

  /** The high word that makes a leaf a 64-bit number. */
  highOf(leaf: LaneValue): LaneValue | undefined {
    const high = otherHalf(this.context, leaf, "high");
    const isScalar = /^(\*|[iu]64$|(unsigned )?long)/.test(parameterOf(this.context, leaf)?.type ?? "");
    return high && (isScalar || this.highOnly.has(keyOf(high))) ? high : undefined;
  }

  private leafValue(leaf: LaneValue): bigint {
    const high = this.highOf(leaf);
    const wide = high && joined(leaf, high);
    return wide === undefined ? BigInt(wordOf(leaf) ?? 0) : BigInt.asIntN(64, wide);
  }

  private evaluate(overrides: Overrides): Map<number, bigint> {
    if (this.laneValues.length > QUICK_VALUES && this.context.budget.isSpent()) throw new OverBudget();
    this.context.budget.spend(COST.visitedNode * this.laneValues.length);
    const values = new Map<number, bigint>();
    for (const laneValue of this.laneValues) {
      const [key, terms] = [keyOf(laneValue), this.terms.get(keyOf(laneValue))];
      values.set(key, overrides.get(key) ?? (terms ? boundedSumOf(terms, values) : this.leafValue(laneValue)));
    }
    return values;
  }

  /** The sums and products that only the high word uses. From now on `valueOf` knows them. */
  evaluateHighWord(): LaneValue[] {
    this.context.budget.spend(COST.visitedNode * this.highOnly.size);
    const sums: LaneValue[] = [];
    for (const laneValue of ancestorsOf([...this.highOnly.values()], factorsOf)) {
      if (this.values.has(keyOf(laneValue))) continue;
      const terms = termsOf(laneValue);
      this.values.set(keyOf(laneValue), terms ? boundedSumOf(terms, this.values) : BigInt(wordOf(laneValue) ?? 0));
      if (terms) sums.push(laneValue);
    }
    return sums;
  }

  totalWith(overrides: Overrides): bigint {
    return sumOf(this.sum, this.evaluate(overrides));
  }

  valueOf(laneValue: LaneValue): bigint {
    return this.values.get(keyOf(laneValue)) ?? 0n;
  }

  /** How many bytes some leaves move the address by. */
  contributionOf(...leaves: LaneValue[]): bigint {
    return this.total - this.totalWith(new Map(leaves.map((leaf) => [keyOf(leaf), 0n])));
  }

  /** How many bytes the address moves when a leaf grows by one. */
  stepOf(leaf: LaneValue): bigint {
    return this.totalWith(new Map([[keyOf(leaf), this.valueOf(leaf) + 1n]])) - this.total;
  }

  /** The sums and products that a value goes into, oldest first. */
  usersOf(laneValue: LaneValue): LaneValue[] {
    const reached = new Set([keyOf(laneValue)]);
    return this.laneValues.filter((user) => {
      const uses = this.terms
        .get(keyOf(user))
        ?.some(({ factors }) => factors.some((factor) => reached.has(keyOf(factor))));
      return uses && reached.add(keyOf(user));
    });
  }
}

/** Cut to 192 bits, since the products in a hash grow without limit. */
const boundedSumOf = (terms: Term[], values: Map<number, bigint>): bigint => BigInt.asIntN(192, sumOf(terms, values));

function sumOf(terms: Term[], values: Map<number, bigint>): bigint {
  return terms.reduce(
    (sum, { scale, factors }) =>
      sum + factors.reduce((product, factor) => product * (values.get(keyOf(factor)) ?? 0n), scale),
    0n,
  );
}
