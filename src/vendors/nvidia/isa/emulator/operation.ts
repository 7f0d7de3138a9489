/** What an instruction computes in one lane, and helpers for defining that. */
import { type Instruction, isPredicateSlot, WORD } from "../instruction.js";

/** An instruction's inputs or outputs in one lane, in the decoder's order. A negated predicate is already inverted. */
export type Words = [number, number, number, number, number, number, number, number, number];

export interface Operation {
  run(inputs: Words, outputs: Words): void;
  /** Whether the result is the same for any value of the inputs whose bits are set in `unknown`. */
  ignores?(inputs: Words, unknown: number): boolean;
  /** Whether `run` gives the GPU's result for these inputs. If not, the result is unknown. */
  covers?(inputs: Words): boolean;
  /** The taint that it adds to its result. `source` computed its first input. */
  taint?(source: Instruction | undefined): number;
}

/** An instruction at its address. Code addresses have under 53 bits, so they are plain numbers. */
export interface Step {
  pc: number;
  instruction: Instruction;
  operation: Operation | undefined;
  /** Bit n is set when input n is a negated predicate. */
  inverted: number;
}

export function invertedInputs({ inputs }: Instruction): number {
  return inputs.reduce(
    (bits, input, at) =>
      input.kind === "register" && input.negate && isPredicateSlot(input.slot) ? bits | (1 << at) : bits,
    0,
  );
}

/** The low and the high word of an address. */
export const wordsOf = (address: number): number[] => [address % WORD, Math.floor(address / WORD)];

/** The number in the low `bits` of a word, extended with its sign or with zeros. */
export function extended(word: number, bits: number, signed: boolean): number {
  const spare = 32 - Math.min(bits, 32);
  return signed ? (word << spare) >> spare : (word << spare) >>> spare;
}

export const isSet = (bits: number, at: number): boolean => ((bits >> at) & 1) === 1;

/** For `a, b, predicate`: a select needs only the side that it takes. */
export const ignoresOtherSide = (inputs: Words, unknown: number): boolean =>
  (unknown & ~(inputs[2] ? 0b10010 : 0b01001)) === 0;

/** A SETP: it gives the test and its opposite, each combined with the predicate in the third input. */
export function comparison(modifiers: string[], holds: (inputs: Words) => boolean): Operation {
  const [isOr, isXor] = [modifiers.includes("OR"), modifiers.includes("XOR")];
  const combine = (a: number, b: number): number => (isOr ? a | b : isXor ? a ^ b : a & b);
  return {
    run(inputs, outputs) {
      const result = holds(inputs) ? 1 : 0;
      outputs[0] = combine(result, inputs[2]);
      outputs[1] = combine(result ^ 1, inputs[2]);
    },
    ignores: (inputs, unknown) => !isSet(unknown, 2) && !isXor && inputs[2] === (isOr ? 1 : 0),
  };
}

/** An operation with one output. */
export function single(compute: (inputs: Words) => number): Operation {
  return {
    run(inputs, outputs) {
      outputs[0] = compute(inputs);
    },
  };
}
