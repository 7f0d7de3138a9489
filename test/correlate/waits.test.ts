import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { followWaits, waitGraph } from "../../src/correlate/waits.js";

/** "ab>c": a and b wait for c. */
const waits = (...texts: string[]) =>
  texts.map((call) => ({ from: [...call.split(">")[0]!], to: [...call.split(">")[1]!], call }));

describe("following waits", () => {
  it.each([
    [["a>b", "b>c"], ["c"], []],
    [["ab>cd", "e>a"], ["c", "d"], []],
    [["a>b", "b>c", "c>b"], [], [["b", "c"]]],
    [["a>b", "b>ac"], ["c"], []],
    [["a>b", "bc>"], ["b", "c"], []],
    [["a>b", "b>a", "c>d"], ["d"], [["b", "a"]]],
  ])("%j ends in %j and the cycles %j", (texts, roots, cycles) => {
    expect(followWaits(waits(...texts))).toMatchObject({ roots, cycles });
  });

  it("puts the roots first, and the waits by their distance", () => {
    const graph = waitGraph(followWaits(waits("a>b", "b>c")), (host) => ({ host, state: "waiting" }), { read: 3 });
    expect(graph.nodes.map(({ host }) => host)).toEqual(["c", "b", "a"]);
    expect(graph).toMatchObject({
      roots: [0],
      waits: [
        { from: [1], to: [0] },
        { from: [2], to: [1] },
      ],
    });
  });

  it("loses no node or wait, and every step of a cycle is a wait", () => {
    const some = (minLength: number) => fc.uniqueArray(fc.nat(9), { minLength, maxLength: 3 });
    const wait = fc.record({ from: some(1), to: some(0), call: fc.constant("") });
    const property = fc.property(fc.array(wait), (all) => {
      const { nodes, waits, cycles } = followWaits(all);
      expect(new Set(nodes)).toEqual(new Set(all.flatMap(({ from, to }) => [...from, ...to])));
      expect(waits).toHaveLength(all.length);
      const isWait = (a: number, b: number) => all.some(({ from, to }) => from.includes(a) && to.includes(b));
      for (const cycle of cycles) expect(cycle.every((a, at) => isWait(a, cycle[(at + 1) % cycle.length]!))).toBe(true);
    });
    fc.assert(property, { seed: 1 });
  });
});
