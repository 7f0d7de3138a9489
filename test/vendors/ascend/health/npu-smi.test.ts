import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parseNpuSmi } from "../../../../src/vendors/ascend/health/npu-smi.js";
import { productOf } from "../../../../src/vendors/ascend/products.js";
import { describeWith, shared } from "../../../support/needs.js";
import { explainText } from "../support.js";

const A3 = [
  "| npu-smi 25.2.0      Version: 25.2.0 |",
  "| 4     Ascend910 | OK           | 157.1   43      0    / 0     |",
  "| 0     8         | 0000:81:00.0 | 88      0 / 0   62336/ 65536 |",
  "| 4     Ascend910 | Alarm        | -       43      0    / 0     |",
  "| 1     9         | 0000:83:00.0 | 0       0 / 0   3100 / 65536 |",
  "| 4       0       | 37656        | python3         | 686        |",
].join("\r\n");

it("reads both chips of an NPU, and their HBM", () => {
  expect(parseNpuSmi(A3)).toEqual({
    version: "25.2.0",
    chips: [
      {
        npu: 4,
        chip: 0,
        name: "Ascend910",
        health: "OK",
        memory: { usedMegabytes: 62336, totalMegabytes: 65536 },
      },
      {
        npu: 4,
        chip: 1,
        name: "Ascend910",
        health: "Alarm",
        memory: { usedMegabytes: 3100, totalMegabytes: 65536 },
      },
    ],
  });
});

it("explains the table, with a note for an unhealthy chip", async () => {
  const { tables, notes } = await explainText(A3);
  expect(tables?.[0]?.rows[0]).toEqual(["4/0", "Ascend910", "Atlas A3", "OK", "62336 of 65536 MB"]);
  expect(notes).toEqual([expect.stringContaining("NPU 4 as Alarm")]);
});

it.each([
  ["910B3", true],
  ["Ascend910B2C", true],
  ["Ascend910", true],
  ["Ascend910_9382", true],
  ["910B", false],
  ["910ProB", false],
  ["310P3", false],
  ["310B1", false],
  ["Ascend950PR_9599", false],
  ["MC62CM12A", false],
  ["xxx", undefined],
])("knows whether detail works on %s", (name, detail) => expect(productOf(name)?.detail).toBe(detail));

describeWith({ tables: shared("data/ascend/npu-smi") }, "real tables", ({ tables }) => {
  it("give every chip", () => {
    const counts = readdirSync(tables)
      .sort()
      .map((name) => parseNpuSmi(readFileSync(join(tables, name), "utf8")).chips.length);
    expect(counts).toEqual([4, 0, 4, 8, 8, 1]);
  });
});
