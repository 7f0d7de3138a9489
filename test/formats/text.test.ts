import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { textBlocks } from "../../src/formats/text/blocks.js";
import { isText } from "../../src/formats/text/encoding.js";
import { linesOf, readText } from "../../src/formats/text/lines.js";
import { TriggerIndex } from "../../src/logs/triggers.js";
import { sourceOf } from "../logs/support.js";

const TEXT = "first line\n\nsecond: é 漢\n";
const utf16 = (text: string) => Buffer.from(text, "utf16le");

describe("text as people save it", () => {
  it.each([
    ["plain", TEXT],
    ["a BOM", `\ufeff${TEXT}`],
    ["CRLF", TEXT.replaceAll("\n", "\r\n")],
    ["CR alone", TEXT.replaceAll("\n", "\r")],
    ["UTF-16LE", utf16(`\ufeff${TEXT}`)],
    ["UTF-16BE", utf16(`\ufeff${TEXT}`).swap16()],
    ["UTF-16 with no BOM", utf16(TEXT)],
    [
      "colour codes and a link",
      TEXT.replace("first", "\x1b[1;31mfi\x1b(B\x1b[m\x1b]8;;file:///a\x1b\\rst\x1b]8;;\x07"),
    ],
  ])("reads %s", (_, content) => {
    expect(readText(sourceOf(content))).toBe(TEXT);
    expect([...linesOf(sourceOf(content))]).toEqual([
      { number: 1, text: "first line" },
      { number: 2, text: "" },
      { number: 3, text: "second: é 漢" },
    ]);
  });

  it("gives the parts of a progress bar one line number", () => {
    const lines = [...linesOf(sourceOf("\r1%\r2%\rdone\nnext"))];
    expect(lines.map(({ number, text }) => `${number} ${text}`)).toEqual(["1 1%", "1 2%", "1 done", "2 next"]);
  });

  it("cuts a line that spans blocks, and counts on", () => {
    const lines = [...linesOf(sourceOf(`a\n${"x".repeat(3 << 20)}\nb\n`), 10)];
    expect(lines.map(({ number, text }) => `${number} ${text}`)).toEqual(["1 a", "2 xxxxxxxxxx", "3 b"]);
  });

  it("refuses binary data and files over the limit", () => {
    expect(isText(Buffer.from("\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0"))).toBe(false);
    expect(() => readText(sourceOf(Buffer.alloc(64)))).toThrow(/binary/);
    expect(() => readText(sourceOf(TEXT), 4)).toThrow(/limit is 4 bytes/);
  });

  it("loses nothing between blocks", () => {
    fc.assert(
      fc.property(fc.array(fc.stringMatching(/^[a-zé ]{0,9}$/)), fc.boolean(), (lines, wide) => {
        const text = `start\n${lines.join("\n")}`;
        const blocks = [...textBlocks(sourceOf(wide ? utf16(`\ufeff${text}`) : text), 32)];
        expect(Buffer.concat(blocks.map(({ bytes }) => bytes)).toString()).toBe(text);
      }),
    );
  });
});

describe("the trigger index", () => {
  it("finds what indexOf finds, at every alignment", () => {
    const word = fc.stringMatching(/^[ab]{7,12}$/);
    fc.assert(
      fc.property(
        fc.uniqueArray(word, { minLength: 1 }),
        fc.array(fc.oneof(word, fc.constant("c"))),
        (words, parts) => {
          const text = Buffer.from([...parts, ...words].join(""));
          const expected = words.flatMap((one) =>
            [...text.keys()].filter((at) => text.indexOf(one, at) === at).map((at) => `${at} ${one}`),
          );
          const index = new TriggerIndex(
            words.map((one) => [one, one] as [string, string]),
            text,
          );
          expect(
            index
              .find(text)
              .map(({ offset, value }) => `${offset} ${value}`)
              .sort(),
          ).toEqual(expected.sort());
        },
      ),
    );
  });

  it("finds words too short for its table", () => {
    expect(new TriggerIndex([["Xid", 1]]).find(Buffer.from("an Xid"))).toEqual([{ offset: 3, value: 1 }]);
  });
});
