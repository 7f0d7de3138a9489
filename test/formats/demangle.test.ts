import fc from "fast-check";
import { expect, test } from "vitest";
import { declarationOf, demangle, parseDeclaration } from "../../src/formats/demangle.js";

test.each([
  ["_ZN2kv6appendILi12EEEvNS_5CacheEPKis", "kv::append<12>", ["kv::Cache", "int const*", "short"]],
  ["_Z4idlev", "idle", []],
  ["_ZN12_GLOBAL__N_14fillEPf", "(anonymous namespace)::fill", ["float*"]],
  ["_Z5applyPFviiESt4pairIiiE", "apply", ["void (*)(int, int)", "std::pair<int, int>"]],
  ["_ZltRK3BoxS1_", "operator<", ["Box const&", "Box const&"]],
  ["_ZZNK3Box4sizeEvENKUliE_clEi", "Box::size() const::{lambda(int)#1}::operator()", ["int"]],
  ["read_pages", "read_pages", undefined],
  ["_Znot-mangled", "_Znot-mangled", undefined],
])("%s is %s", (symbol, name, parameterTypes) => {
  expect(declarationOf(symbol)).toEqual({ name, parameterTypes });
});

test("a declaration from a log loses its return type", () => {
  expect(parseDeclaration("unsigned int at::sum<float, (bool)1>(float const*, long)")).toEqual({
    name: "at::sum<float, (bool)1>",
    parameterTypes: ["float const*", "long"],
  });
});

test("a name nested too deep comes back as it is, and the next one is still demangled", () => {
  const deep = `_Z1f${"P".repeat(50_000)}i`;
  expect(demangle(deep)).toBe(deep);
  expect(demangle("_Z1fi")).toBe("f(int)");
});

test("any symbol gives a name", () => {
  const symbol = fc.stringMatching(/^_Z[NIESLTPKv_1-3a-f]{1,40}$/);
  fc.assert(fc.property(symbol, (text) => declarationOf(text).name.length > 0));
});
