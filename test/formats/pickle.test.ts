import fc from "fast-check";
import { expect, it } from "vitest";
import { memorySource } from "../../src/formats/bytes.js";
import { PickleObject, readPickle } from "../../src/formats/pickle.js";
import { readPlainPickle } from "../../src/formats/tensor/torch.js";
import { InputError } from "../../src/util/errors.js";
import { describeWith, tool } from "../support/needs.js";
import { python } from "../tensors/support.js";

const DUMP = `
import collections, pickle
shared = [1]
value = {"ints": (0, 255, 256, -1, 2**31, -2**70), "text": "a\\u00e9\\u4e2d\\n", "rest": [None, True, 1.5, shared, shared],
         "ordered": collections.OrderedDict(k=2)}
for protocol in range(6): print(pickle.dumps(value, protocol).hex())`;

describeWith({ python3: tool("python3") }, "pickles", ({ python3 }) => {
  const pickles = python(python3, ["-c", DUMP])
    .trim()
    .split("\n")
    .map((hex) => Buffer.from(hex, "hex"));

  it.each([0, 1, 2, 3, 4, 5])("reads protocol %d", (protocol) => {
    const { value, end } = readPickle(pickles[protocol], "p");
    const { ordered, ...plain } = Object.fromEntries(value);
    expect(end).toBe(pickles[protocol].length);
    expect(plain).toEqual({
      ints: [0, 255, 256, -1, 2 ** 31, -(2n ** 70n)],
      text: "aé中\n",
      rest: [null, true, 1.5, [1], [1]],
    });
    expect(ordered).toBeInstanceOf(PickleObject);
    expect(ordered).toMatchObject({ type: "collections.OrderedDict", entries: new Map([["k", 2]]) });
  });

  it("says that numbers outside tensors are left out", () => {
    expect(readPlainPickle(memorySource(pickles[4], "p")).notes).toEqual([
      expect.stringContaining("`ints.0`"),
      expect.stringMatching(/^Text, raw bytes/),
    ]);
  });

  it("gives a value or an InputError for any damage", () => {
    const damage = fc.array(fc.tuple(fc.nat(150), fc.nat(255)), { maxLength: 5 });
    fc.assert(
      fc.property(fc.constantFrom(...pickles), damage, fc.nat(400), (whole, changes, cut) => {
        const bytes = Buffer.from(whole.subarray(0, cut));
        for (const [at, value] of changes) bytes[at] = value;
        try {
          expect(readPickle(bytes, "p").end).toBeLessThanOrEqual(bytes.length);
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
        }
      }),
    );
  });
});
