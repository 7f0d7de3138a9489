import { expect, test } from "vitest";
import { layerProblems } from "../../scripts/layers/layers.js";

const problemsIn = (files: Record<string, string>) => layerProblems(new Map(Object.entries(files)));

test("a layer may import those below it, however far", () => {
  expect(problemsIn({ "src/cli/a.ts": 'import { b } from "../util/b.js";' })).toEqual([]);
});

test.each([
  ["upward", "src/model/a.ts", 'import type { B } from "../cli/b.js";', "src/cli/b.ts"],
  ["upward and late", "src/logs/a.ts", 'await import(\n  "../explain/b.js"\n);', "src/explain/b.ts"],
  ["of another vendor", "src/vendors/amd/a.ts", 'export * from "../nvidia/b.js";', "src/vendors/nvidia/b.ts"],
  ["from outside src/", "src/cli/a.ts", 'import "../../scripts/b.js";', "scripts/b.ts"],
])("an import %s is refused", (_, path, text, target) => {
  expect(problemsIn({ [path]: text })).toEqual([`${path} may not import ${target}`]);
});

test("a new folder, or a new vendor, is refused until it has a row", () => {
  expect(problemsIn({ "src/new/a.ts": 'import "../cli/b.js";', "src/vendors/intel/a.ts": "" })).toEqual([
    expect.stringContaining("new has no row"),
    expect.stringContaining("vendors/intel has no row"),
  ]);
});

test("a cycle is refused, also one of types, and one between C modules", () => {
  expect(
    problemsIn({
      "src/util/a.ts": 'import type { B } from "./b.js";',
      "src/util/b.ts": 'import { a } from "./a.js";',
      "probe/x/a.c": '#include "a.h"\n#include "b.h"',
      "probe/x/b.c": '#include "a.h"',
    }),
  ).toEqual(["a cycle: src/util/a.ts → src/util/b.ts → src/util/a.ts", "a cycle: probe/x/a → probe/x/b → probe/x/a"]);
});
