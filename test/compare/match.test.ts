import { describe, expect, it } from "vitest";
import { matchTensors } from "../../src/compare/match.js";
import { floats } from "../tensors/support.js";

function matched(left: string[], right: string[]): string[] {
  const named = (names: string[]) => names.map((name) => ({ ...floats([1], [0]), name }));
  return matchTensors(named(left), named(right)).pairs.map(([a, b]) => `${a.name} = ${b.name}`);
}

describe("matching names", () => {
  it.each([
    ["DistributedDataParallel", ["module.w", "module.b"]],
    ["torch.compile", ["_orig_mod.w", "_orig_mod.b"]],
    ["a training checkpoint", ["state_dict.module.w", "state_dict.module.b", "optimizer.state.0.step"]],
    ["shards", ["model-00001-of-00002/w", "model-00002-of-00002/b"]],
  ])("sees through %s", (_, names) => {
    expect(matched(names, ["b", "w"])).toEqual([`${names[0]} = w`, `${names[1]} = b`]);
    expect(matched(["w", "b"], names)).toEqual([`w = ${names[0]}`, `b = ${names[1]}`]);
  });

  it("does not choose between two copies of a model", () => {
    expect(matched(["model.w", "model.b", "ema.w", "ema.b"], ["w", "b"])).toEqual([]);
  });

  it("does not pair one kernel's launch with another's, nor a layer with a whole model", () => {
    expect(matched(["add/1/x", "add/1/out"], ["scale/1/x", "scale/1/out"])).toEqual([]);
    expect(matched(["head.weight", "other"], ["weight", "bias", "norm.weight"])).toEqual([]);
  });

  it("prefers equal names", () => {
    expect(matched(["w", "b", "module.w", "module.b"], ["w", "b"])).toEqual(["w = w", "b = b"]);
  });
});
