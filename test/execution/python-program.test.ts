import { describe, expect, test } from "vitest";
import { arraysOf } from "../../src/execution/array-owners.js";
import { withForwards } from "../../src/execution/forwards.js";
import { PythonProgram } from "../../src/execution/python-program.js";

describe("an array that is there at the fault", () => {
  const address = 0x7f0000000000n;
  const launch = { parameters: Buffer.from(new BigInt64Array([address]).buffer) };
  const rows = { address: "0x7f0000000000", dtype: "int32", elementBytes: 4, shape: [64], strides: [1], view: false };
  const namesIn = (arrays: object[], statement: string, touched: bigint[]) =>
    arraysOf(launch, arrays, statement, touched).map(({ name }) => name);

  test("was the launch's if its statement names it, or if nothing has touched it since", () => {
    expect(namesIn([{ ...rows, name: "rows" }], "take(grid, (table, rows))", [address])).toEqual(["rows"]);
    expect(namesIn([{ ...rows, name: "rows" }], "take(grid, arguments)", [address + 256n])).toEqual(["rows"]);
  });

  test("is not taken for the temporary whose memory it may have been given", () => {
    expect(namesIn([{ ...rows, name: "rows" }], "rows = take(grid, (self.rows, rows2 + 1))", [address])).toEqual([]);
    expect(namesIn([rows], "take(grid, arguments)", [])).toEqual([]);
  });

  test("is the view that the statement names", () => {
    const arrays = [
      { ...rows, name: "rows" },
      { ...rows, name: "few", shape: [8], view: true },
    ];
    expect(namesIn(arrays, "take(few)", [])).toEqual(["few"]);
  });
});

describe("the forward of a backward launch", () => {
  const forwardAmong = (...made: [thread: number, made: number, line: number][]) => {
    const launches = made.map(([thread, made, line], at) => ({
      time: `${at}`,
      stack: [line],
      autograd: { thread, made },
    }));
    const backward = { time: "99", stack: [], autograd: { thread: 9, made: 0, sequence: 4 } };
    return withForwards([...launches, backward]).at(-1).autograd.forward;
  };

  test("is the first launch after its node was made", () => {
    expect(forwardAmong([1, 4, 10], [1, 5, 11], [1, 5, 12], [1, 6, 13])).toEqual([11]);
  });

  test("is not known if no launch followed that node, or if two threads had its number", () => {
    expect(forwardAmong([1, 4, 10], [1, 6, 13])).toBeUndefined();
    expect(forwardAmong([1, 5, 11], [2, 5, 20])).toBeUndefined();
  });
});

test("the optimizer's steps are counted up to the launch, though the host has run ahead", () => {
  const stepsOf = (optimizer: object, allocated = "5") => {
    const python = { optimizer: { name: "Adam", ends: ["10", "20", "30"], ...optimizer } };
    return new PythonProgram(python, { allocations: [{ allocated }], graphs: {} }).stepsBefore({ time: 25n });
  };
  expect(stepsOf({ counted: 503, seen: 3, seenSince: "1" })).toEqual({
    optimizer: "Adam",
    count: 502,
    isOfProcess: false,
  });
  expect(stepsOf({ seen: 3, seenSince: "1" })).toMatchObject({ count: 2, isOfProcess: true });
  expect(stepsOf({ seen: 3, seenSince: "8" })).toBeUndefined();
});
