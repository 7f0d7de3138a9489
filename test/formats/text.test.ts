import fc from "fast-check";
import iconv from "iconv-lite";
import { describe, expect, it } from "vitest";
import { isText } from "../../src/formats/text/binary.js";
import { textBlocks } from "../../src/formats/text/blocks.js";
import { decodeText } from "../../src/formats/text/encoding.js";
import { headText, linesOf, readText } from "../../src/formats/text/lines.js";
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

  const ASCII_LINES = "step 1: the loss is 0.25, and all is well\n".repeat(30_000);
  const CHINESE = 'File "/home/张三/训练/模型.py", line 3\nRuntimeError: 显存不足\n';
  const blocksOf = (content: Buffer) => Buffer.concat([...textBlocks(sourceOf(content))].map(({ bytes }) => bytes));

  it.each([
    ["GBK", CHINESE, "gbk"],
    ["GBK that starts after a megabyte of ASCII", ASCII_LINES + CHINESE, "gbk"],
    ["GBK in one name", `${ASCII_LINES.slice(0, 4200)}/home/张三/a.py\n`, "gbk"],
    ["GBK with colour codes", `\x1b[1m${CHINESE}\x1b[0m`, "gbk"],
    ["UTF-16 that is mostly Cyrillic", `\ufeffCUDA: ${"ошибка памяти\n".repeat(99)}`, "utf16be"],
    ["UTF-16 of several blocks", `\ufeff${ASCII_LINES}上上${CHINESE}`, "utf16le"],
    ["UTF-16 that is mostly digits", "[2025-06-19 09:29:39.806] 114725 0x7f3a 12.5\n".repeat(9), "utf16le"],
    ["UTF-16 of numbers alone", "1024,0.25,17\n".repeat(9), "utf16be"],
    ["UTF-16 of a few letters", "\ufeff{}\n", "utf16le"],
  ])("reads %s", (_, text, encoding) => {
    const [content, expected] = [iconv.encode(text, encoding), text.replace(/\ufeff|\x1b\[\dm/g, "")];
    expect(readText(sourceOf(content)) === expected).toBe(true);
    expect(blocksOf(content).toString() === expected).toBe(true);
  });

  it.each([
    ["half a character", Buffer.from("██").subarray(0, 5)],
    ["a Latin-1 word", Buffer.from("café au lait", "latin1")],
    ["a run of zeros", Buffer.alloc(500)],
  ])("keeps the rest of UTF-8 that holds %s", (_, damage) => {
    const content = Buffer.concat([Buffer.from(CHINESE), damage, Buffer.from(`\n${CHINESE}`)]);
    expect(readText(sourceOf(content))).toBe(content.toString());
    expect(blocksOf(content)).toEqual(content);
  });

  it("takes no stray zero for UTF-16, and no UTF-16 for anything else", () => {
    const line = fc.constantFrom("step 1", 'File "/home/Jürgen/a.py"', "显存不足: 2 GiB", "10%|██  | 1/9", "");
    const zeros = fc.constantFrom("", "", "\0", "\0\0", "\0".repeat(70));
    fc.assert(
      fc.property(fc.array(fc.tuple(line, zeros), { minLength: 1 }), (parts) => {
        const damaged = `the first line is whole\n${parts.map(([text, zero]) => `${text}${zero} ends\n`).join("")}`;
        expect(decodeText(Buffer.from(damaged))).toBe(damaged);
        const text = damaged.replaceAll("\0", "");
        for (const order of ["utf16le", "utf16be"]) expect(decodeText(iconv.encode(text, order))).toBe(text);
      }),
    );
  });

  it("reads a head that ends inside a character", () => {
    expect(headText(Buffer.from("模型: 显存").subarray(0, -1))).toBe("模型: ");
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
