import { readFileSync } from "node:fs";
import { brotliDecompressSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { findDtype } from "../../../../src/formats/tensor/dtype.js";
import { boxBytesOf, readTensorMap, rowsOfBox, spanOf } from "../../../../src/vendors/nvidia/isa/tensor-map.js";
import { fixture } from "../../../support/cli.js";

const ENCODED = brotliDecompressSync(readFileSync(fixture("sass", "tensor-maps.jsonl.br")))
  .toString()
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
/** The driver keeps a box's bytes here, where we read nothing. */
const BOX_BYTES_AT = 64;

test("every map that cuTensorMapEncodeTiled made reads as what it was given", () => {
  expect(ENCODED).toHaveLength(400);
  for (const { address, dtype, interleave, sizes, strides, box, steps, bytes } of ENCODED) {
    const type = findDtype(dtype)!;
    expect(readTensorMap(Buffer.from(bytes, "hex"))).toEqual({
      address: BigInt(address),
      dtype: type,
      isInterleaved: interleave !== 0,
      dimensions: sizes.map((size, axis) => ({
        size,
        stride: [type.bytes, ...strides][axis],
        box: box[axis],
        step: steps[axis],
      })),
    });
  }
});

test("a box has as many bytes as the driver says", () => {
  // With steps, the driver's own figure rounds down, against its documentation.
  const plain = ENCODED.filter(({ interleave, steps }) => interleave === 0 && steps.every((step) => step === 1)).map(
    ({ bytes }) => Buffer.from(bytes, "hex"),
  );
  expect(plain.length).toBeGreaterThan(100);
  expect(plain.map((bytes) => boxBytesOf(readTensorMap(bytes)!))).toEqual(
    plain.map((bytes) => bytes.readUInt32LE(BOX_BYTES_AT)),
  );
});

test("a box touches just those of its elements that lie inside the map", () => {
  const side = fc.record({
    size: fc.integer({ min: 1, max: 6 }),
    box: fc.integer({ min: 1, max: 4 }),
    step: fc.integer({ min: 1, max: 2 }),
    from: fc.integer({ min: -3, max: 7 }),
  });
  const property = fc.property(fc.array(side, { minLength: 1, maxLength: 4 }), (sides) => {
    const dimensions = sides.map((each, axis) => ({ ...each, stride: 16 ** axis, step: axis ? each.step : 1 }));
    const map = { address: 0n, dtype: findDtype("uint8")!, dimensions, isInterleaved: false };
    const isInBox = (offset: number) =>
      dimensions.every(({ size, box, step, from, stride }) => {
        const index = Math.floor(offset / stride) % 16;
        return index < size && index >= from && index < from + box && (index - from) % step === 0;
      });
    const touched = rowsOfBox(
      map,
      sides.map(({ from }) => from),
    ).flatMap(({ start, bytes }) => Array.from({ length: bytes }, (_, at) => Number(start) + at));
    expect(touched).toEqual([...Array(spanOf(map)).keys()].filter(isInBox));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("any bytes give a map with a box that can be listed, or none", () => {
  const property = fc.property(fc.uint8Array({ minLength: 60, maxLength: 128 }), (bytes) => {
    const map = readTensorMap(
      Buffer.from(bytes)
        .fill(0, 0, 1)
        .fill(bytes[8] & 0xf0, 8, 9),
    );
    return !map || rowsOfBox(map, [0, 0, 0, 0, 0]).length <= 1 << 18;
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
