/** Applies an instruction's arithmetic to every lane. */
import { isFixedSlot, isPredicateSlot } from "../instruction.js";
import type { Step } from "./program.js";
import { ALL_LANES, blankWords, firstLane, hasLane, Value } from "./value.js";

/** An instruction's inputs or outputs in one lane, in the decoder's order. Predicates come with their "not" applied. */
export type Words = [number, number, number, number, number, number, number, number, number];

export interface Operation {
  run(inputs: Words, outputs: Words): void;
  /** Whether the result stands whatever the inputs in the `unknown` bit set are. */
  ignores?(inputs: Words, unknown: number): boolean;
  /** Whether the GPU's result is certain for these inputs. */
  covers?(inputs: Words): boolean;
  taint?(inputs: Value[]): number;
}

const inputWords: Words = [0, 0, 0, 0, 0, 0, 0, 0, 0];
const outputWords: Words = [0, 0, 0, 0, 0, 0, 0, 0, 0];

/** Bit n is set when input n is a negated predicate. */
export function invertedInputs({ inputs }: Step["instruction"]): number {
  return inputs.reduce(
    (bits, input, at) =>
      input.kind === "register" && input.negate && isPredicateSlot(input.slot) ? bits | (1 << at) : bits,
    0,
  );
}

/** One lane's outputs, which last until the next call. Undefined when they are not known. */
export function evaluateLane({ operation, inverted }: Step, inputs: Value[], lane: number): Words | undefined {
  if (!operation) return undefined;
  let unknown = 0;
  for (let at = 0; at < inputs.length; at++) {
    const input = inputs[at] as Value;
    inputWords[at] = input.word(lane) ^ ((inverted >> at) & 1);
    if (!hasLane(input.known, lane)) unknown |= 1 << at;
  }
  if (unknown !== 0 && !operation.ignores?.(inputWords, unknown)) return undefined;
  if (operation.covers && !operation.covers(inputWords)) return undefined;
  operation.run(inputWords, outputWords);
  return outputWords;
}

/** A value for each output but those that are thrown away. */
export function evaluate(step: Step, inputs: Value[], lanes: number): (Value | undefined)[] {
  let [taint, known, uniform] = [step.operation?.taint?.(inputs) ?? 0, lanes, true];
  for (const input of inputs) {
    taint |= input.taint;
    known &= input.known;
    uniform &&= input.uniform;
  }
  const shared = uniform ? evaluateLane(step, inputs, 0) : undefined;
  const wanted = uniform ? 0 : step.operation?.ignores ? lanes : known;
  const results = step.instruction.outputs.map(({ slot }, output) => {
    if (isFixedSlot(slot)) return undefined;
    const origin = { kind: "computed", step, inputs, output } as const;
    if (shared) return Value.of(shared[output] ?? 0, origin, taint);
    return wanted === 0 ? Value.unknown(origin, taint) : new Value(blankWords(), 0, origin, taint);
  });
  for (let rest = wanted & ALL_LANES; rest !== 0; rest &= rest - 1) {
    const lane = firstLane(rest);
    const words = evaluateLane(step, inputs, lane);
    for (let output = 0; words && output < results.length; output++) {
      const result = results[output];
      if (!result) continue;
      result.words[lane] = (words[output] as number) | 0;
      result.known |= 1 << lane;
    }
  }
  return results;
}

export const isSet = (bits: number, at: number): boolean => ((bits >> at) & 1) === 1;

/** For `a, b, predicate`: a select needs only the side that it takes. */
export const ignoresOtherSide = (inputs: Words, unknown: number): boolean =>
  (unknown & ~(inputs[2] ? 0b10010 : 0b01001)) === 0;

/** Both outputs of a comparison whose third input is combined with the result. */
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
