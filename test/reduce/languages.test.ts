import fc from "fast-check";
import { expect, test } from "vitest";
import { cFamily } from "../../src/reduce/c/language.js";
import { llvmIr } from "../../src/reduce/ir/llvm.js";
import { mlir } from "../../src/reduce/ir/mlir.js";
import { ptx } from "../../src/reduce/ir/ptx.js";
import { plainText } from "../../src/reduce/plain-text.js";
import { keptText, scrub } from "../../src/reduce/scrub.js";
import { Draft } from "../../src/reduce/search/draft.js";
import { Oracle } from "../../src/reduce/search/oracle.js";
import { Search } from "../../src/reduce/search/search.js";
import type { Language, Token } from "../../src/reduce/tokens.js";

const PIECES = [
  ..."{ } ( ) [ ] < > ; , : :: = * & + - . -> ... template struct enum namespace using operator return int auto a b 1 0.5".split(
    " ",
  ),
  ..."define ret br label i32 @f %x %y !0 #0 .entry .reg loc tt.func".split(" "),
  '"text"',
  "\n",
];
const soup = fc.array(fc.constantFrom(...PIECES), { maxLength: 40, size: "max" }).map((pieces) => pieces.join(" "));
const texts = (tokens: Token[]) => tokens.map(({ text }) => text);

function searchFor(language: Language, source: string, holds: (text: string) => boolean) {
  const oracle = new Oracle({ holds: async (text) => holds(text) }, 2, new AbortController().signal);
  return new Search(language, oracle, language.tokenize(source), () => {});
}

test.each(Object.entries({ cFamily, llvmIr, mlir, ptx, plainText }))(
  "%s: every edit of any text can be made and printed",
  (_, language) => {
    fc.assert(
      fc.property(soup, (text) => {
        const tokens = language.tokenize(text);
        for (const edit of language.stages.flat().flatMap((pass) => pass.edits(tokens, new Set(["a"])))) {
          expect(language.print(new Draft(tokens).with(edit)?.tokens ?? [])).not.toContain("undefined");
        }
      }),
      { numRuns: 40 },
    );
  },
);

test("C that is printed reads back as the same tokens, whatever was printed before it", () => {
  fc.assert(
    fc.property(soup, fc.nat(), fc.nat(9), (text, place, count) => {
      const tokens = cFamily.tokenize(`#pragma unroll\n${`${text.replaceAll("#", "")}\n`.repeat(30)}`);
      cFamily.print(tokens);
      const edited = tokens.toSpliced(4 + (place % tokens.length), count);
      const printed = cFamily.print(edited);
      expect(texts(cFamily.tokenize(printed))).toEqual(texts(edited));
      cFamily.print([]);
      expect(cFamily.print(edited)).toBe(printed);
    }),
  );
});

test("the search ends, whatever the test says, and its result has passed the test", async () => {
  await fc.assert(
    fc.asyncProperty(soup, fc.integer({ min: 2, max: 9 }), async (text, odds) => {
      const start = cFamily.print(cFamily.tokenize(text));
      const holds = (candidate: string) => candidate === start || candidate.length % odds === 1;
      const search = searchFor(cFamily, text, holds);
      await search.shrink();
      expect(holds(search.text)).toBe(true);
    }),
    { numRuns: 25 },
  );
});

test("the scrub drops comments, markers, names and literals of every form, and lists the rest", async () => {
  const source = `# 1 "/home/larkspur/a.cpp"
/* larkspur */ namespace lärkspur { // larkspur
const char *larkspur_a = R"x(larkspur ") text)x", *b = u8"larkspur";
double c = 0x1.8p+48, d = 48'271.5e-3f; long e = 0xBC8Full + 'Q' + 0137217;
int needed_name = 31337;
}`;
  const search = searchFor(cFamily, source, (text) => /needed_name = 31337/.test(text));
  await scrub(search);
  expect(search.text).not.toMatch(/rkspur|48|BC8F|Q|137217/);
  expect(keptText(search.tokens)).toEqual([
    { kind: "name", text: "needed_name" },
    { kind: "number", text: "31337" },
  ]);
});
