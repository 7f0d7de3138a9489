import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { covers } from "../../../../src/util/address-range.js";
import { InputError } from "../../../../src/util/errors.js";
import { hex } from "../../../../src/util/units.js";
import { parseEdit } from "../../../../src/vendors/nvidia/replay/edits.js";
import { reservationsFor } from "../../../../src/vendors/nvidia/replay/layout.js";

const PAGE = 2n << 20n;

describe("the address space", () => {
  test("keeps an address that wrapped at 32 bits in the buffer's reservation, and unmapped", () => {
    const plan = { mapped: [{ address: "0x7fe62a000000", bytes: 5 * 2 ** 30 }], unmapped: ["0x7fe52cca0016", "0x8"] };
    const reservations = reservationsFor(plan, PAGE);
    expect(reservations).toHaveLength(1);
    expect(covers(reservations[0], 0x7fe52cca0016n)).toBe(true);
    expect(reservations[0].mapped).toEqual([{ start: 0x7fe62a000000n, bytes: 5 * 2 ** 30 }]);
  });

  test("fills a neighbour's pages, but never the page that the program faulted on", () => {
    const [{ filler }] = reservationsFor(
      {
        mapped: [{ address: "0x7fe62a000000", bytes: 64 }],
        filler: [{ address: "0x7fe62a000000", bytes: 8 << 20 }],
        unmapped: ["0x7fe62a401000"],
      },
      PAGE,
    );
    expect(filler).toEqual([0x7fe62a200000n, 0x7fe62a600000n].map((start) => ({ start, bytes: 2 << 20 })));
  });

  test("maps every buffer once, in whole pages, and no page without one", () => {
    const range = fc.record({
      address: fc.bigInt(0x7f0000000000n, 0x7f0010000000n).map(hex),
      bytes: fc.integer({ min: 1, max: 1 << 24 }),
    });
    fc.assert(
      fc.property(fc.array(range, { maxLength: 12 }), (mapped) => {
        const pagesOf = (start: bigint, end: bigint) =>
          Array.from({ length: Number((end - 1n) / PAGE - start / PAGE) + 1 }, (_, at) => start / PAGE + BigInt(at));
        const needed = new Set(
          mapped.flatMap(({ address, bytes }) => pagesOf(BigInt(address), BigInt(address) + BigInt(bytes))),
        );
        const given = reservationsFor({ mapped, unmapped: [] }, PAGE).flatMap((each) =>
          each.mapped.flatMap(({ start, bytes }) => pagesOf(start, start + BigInt(bytes))),
        );
        expect(given.sort()).toEqual([...needed].sort());
      }),
    );
  });
});

describe("--set", () => {
  const ARGUMENTS = [
    {
      name: "cache",
      type: "*bf16",
      value: "0x1000",
      buffer: { address: "0x1000", bytes: 96, name: "model.kv", dtype: "bfloat16", shape: [6, 8], strides: [1, 6] },
    },
    { type: "const int*", value: "0x2010", buffer: { address: "0x2000", bytes: 64 } },
    { name: "stride", type: "i32", value: "1024" },
    { name: "scale", type: "float", value: "0.5" },
    { pointers: [{ offset: 8, value: "0x3000", buffer: { address: "0x3000", bytes: 64 } }] },
  ];
  const edit = (text: string) => {
    const { content, ...target } = parseEdit(text, ARGUMENTS);
    return { ...target, content: content.toString("hex") };
  };

  test.each([
    ["cache[2, 3]=1.5", { address: 0x1000n + 2n * 20n, content: "c03f" }],
    ["model.kv[19] = -inf", { address: 0x1000n + 2n * 20n, content: "80ff" }],
    ["cache[0,0]=0.1", { address: 0x1000n, content: "cd3d" }],
    ["arg1[3]=-2", { address: 0x201cn, content: "feffffff" }],
    ["arg1[-4]=0x10", { address: 0x2000n, content: "10000000" }],
    ["arg4+8[1]:int64=3", { address: 0x3008n, content: "0300000000000000" }],
    ["stride=7", { argument: 2, content: "07000000" }],
    ["scale=2", { argument: 3, content: "00000040" }],
    ["arg1=0", { argument: 1, content: "0000000000000000" }],
  ])("%s", (text, expected) => expect(edit(text)).toEqual(expected));

  test.each([
    ["stride", "takes NAME=VALUE"],
    ["pages[1]=3", "no argument pages; it has cache, arg1, stride, scale, arg4, model.kv"],
    ["cache[6, 0]=1", "outside the shape [6, 8]"],
    ["arg1[12]=1", "outside its buffer"],
    ["stride=3000000000", "stride is int32, which cannot hold 3000000000"],
    ["stride=1.5", "cannot hold"],
    ["scale=many", "cannot hold"],
    ["stride[0]:int32=1", "in no known buffer"],
    ["arg4+8[1]=3", "as in 'arg4+8[1]:int64=3'"],
  ])("refuses %s", (text, message) => expect(() => edit(text)).toThrow(message));

  test("gives an edit or a clear error for any text", () => {
    const piece = fc.constantFrom(
      "cache",
      "arg1",
      "scale",
      "stride",
      "constructor",
      "[",
      "]",
      ",",
      "=",
      "-",
      "9",
      "1e999",
      ":int8",
      ":complex64",
      " ",
    );
    fc.assert(
      fc.property(fc.array(piece), (pieces) => {
        try {
          edit(pieces.join(""));
        } catch (error) {
          expect(error).toBeInstanceOf(InputError);
        }
      }),
    );
  });
});
