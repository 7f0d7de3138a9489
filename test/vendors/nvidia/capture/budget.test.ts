import fc from "fast-check";
import { expect, test } from "vitest";
import { choose } from "../../../../src/vendors/nvidia/capture/budget.js";

const buffers = fc.array(fc.tuple(fc.integer({ min: 1, max: 1 << 26 }), fc.nat()), { maxLength: 8 }).map((sizes) =>
  sizes.map(([bytes, offset], at) => {
    const start = BigInt(at) << 32n;
    return { start, bytes, pointers: [start + BigInt(offset % bytes)] };
  }),
);

test("what is saved fits the budget, lies inside its buffer, and cuts only the largest", () => {
  fc.assert(
    fc.property(buffers, fc.nat(1 << 27), (wanted, budget) => {
      const pieces = choose(wanted, budget);
      const cut = wanted.filter((each) => !pieces.some(({ buffer, bytes }) => buffer === each && bytes === each.bytes));
      expect(pieces.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(budget);
      for (const piece of pieces) {
        const buffer = wanted[Number(piece.start >> 32n)];
        expect(piece.buffer).toBe(buffer);
        expect(Number(piece.start - buffer.start) + piece.bytes).toBeLessThanOrEqual(buffer.bytes);
      }
      for (const whole of wanted.filter((buffer) => !cut.includes(buffer))) {
        expect(pieces).toContainEqual({ start: whole.start, bytes: whole.bytes, buffer: whole });
        expect(cut.every(({ bytes }) => bytes >= whole.bytes)).toBe(true);
      }
    }),
  );
});
