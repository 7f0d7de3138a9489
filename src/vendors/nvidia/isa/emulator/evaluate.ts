/** Applies an instruction's arithmetic to every lane. */
import { isFixedSlot } from "../instruction.js";
import type { Step, Words } from "./operation.js";
import { blankWords, firstLane, hasLane, Value } from "./value.js";

const inputWords: Words = [0, 0, 0, 0, 0, 0, 0, 0, 0];
const outputWords: Words = [0, 0, 0, 0, 0, 0, 0, 0, 0];

/** One lane's outputs, in a buffer that the next call overwrites. Undefined when they are not known. */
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

/** A value for each output, or undefined for one that goes to RZ or PT. */
export function evaluate(step: Step, inputs: Value[], lanes: number): (Value | undefined)[] {
  let [taint, known, uniform] = [step.operation?.taint?.(inputs[0]?.source) ?? 0, lanes, true];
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
  for (let rest = wanted; rest !== 0; rest &= rest - 1) {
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
