/** The rules of bulk copies, on the code of test/faults/hopper. The launches are made up, and so is the kind of fault. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Region } from "../../../../../src/execution/record.js";
import type { FaultSite } from "../../../../../src/vendors/nvidia/explain/analysis/site.js";
import { Program } from "../../../../../src/vendors/nvidia/isa/emulator/program.js";
import { ROOT } from "../../../../support/cli.js";
import { record, region } from "../../../../support/execution.js";
import { describeWith, tool } from "../../../../support/needs.js";
import { compile, ENTRY, loadKernel, openCubin } from "../../isa/cubins.js";
import { diagnoseInWords } from "./truth.js";

const [DATA, TABLE] = [0x7f00_0000_0000n, 0x7f10_0000_0000n];
const FLOAT32 = 7;

/** Of contiguous floats at DATA, with a box of 8 rows of 32. */
function mapOf(...sizes: number[]): Buffer {
  const map = Buffer.alloc(128);
  map.writeBigUInt64LE(DATA);
  map.writeUInt32LE(((sizes.length - 1) << 4) | (FLOAT32 << 7), 8);
  let stride = 4;
  for (const [axis, size] of sizes.entries()) {
    if (axis > 0) map.writeUInt32LE(stride / 16, 8 + 4 * axis);
    map.writeUInt32LE(size - 1, 32 + 4 * axis);
    stride *= size;
  }
  map.set([31, 7], 55);
  return map;
}

const data = (buffer: Region["buffer"] = {}) => region(DATA, 2 << 20, buffer);
const table = (...values: number[]) => region(TABLE, Int32Array.from(values));
const maps = (...all: Buffer[]) => region(TABLE, Uint8Array.from(Buffer.concat(all)));
const GOOD = mapOf(1024, 512);
const GROUP = mapOf(1024, 512, 1);

type Row = [string, string, FaultSite["fault"], (Buffer | bigint | number)[], Region[], string, string];
// biome-ignore format: a table
const ROWS: Row[] = [
  ["a negative row", "fillRows", "other", [GOOD, TABLE], [data(), table(0, -8, 16)], "bad-index", "is -8, so a store goes to the box at [-8, 0]"],
  ["an odd column", "sumRows", "other", [GOOD, 6, 32, 0n], [data()], "misaligned-offset", "starts 24 bytes into a row"],
  ["another rank", "sumRows", "other", [GROUP, 0, 32, 0n], [data()], "bad-tensor-map", "has 3 dimensions, [1, 512, 1024], and the copy gives 2"],
  ["a stale map", "sumRows", "address", [GOOD, 0, 32, 0n], [data({ state: "freed" })], "use-after-free", "had been freed"],
  ["a blank map", "sumRowsOf", "other", [TABLE, 0n], [maps(Buffer.alloc(128))], "bad-tensor-map", "is all zeros"],
  ["a map on the host", "sumRowsOf", "address", [TABLE, 0n], [region(TABLE, 128, { state: "host" })], "host-pointer", "host memory"],
  ["a map out of line", "sumRowsOf", "misaligned", [TABLE + 16n, 0n], [data(), maps(Buffer.alloc(16), GOOD)], "misaligned-offset", "lies 16 bytes past a boundary"],
  ["a reduction through one map of a table", "addToGroups", "address", [TABLE, 2], [data(), maps(GROUP, GROUP, mapOf(1024, 512, 2))], "bad-tensor-map", "at byte 256 of argument 0 describes [2, 512, 1024]"],
  ["a plain copy's start", "readPages", "address", [DATA, TABLE, 0n], [data(), table(0, 2048, 900000000)], "bad-index", "is 900000000"],
  ["a plain copy's end", "readPages", "address", [DATA, TABLE, 0n], [data(), table(0, 2048, 523264)], "missing-bounds-check", "a copy of 8192 bytes starts at byte 2093056"],
  ["a plain copy out of line", "readPages", "misaligned", [DATA, TABLE, 0n], [data(), table(0, 2048, 1027)], "misaligned-offset", "is 1027"],
];

describeWith({ nvcc: tool("nvcc") }, "a bulk copy", ({ nvcc }) => {
  const read = (name: string) => readFileSync(join(ROOT, "test/faults/hopper", name), "utf8");
  const source = read("copies.cu").replace('#include "hopper.cuh"', () => read("hopper.cuh"));

  test.each(ROWS)("%s", (_, name, fault, values, regions, kind, text) => {
    const cubin = openCubin(compile(nvcc, source, 90));
    const kernel = loadKernel(
      cubin,
      cubin.kernels.find((each) => each.name.startsWith(`_Z${name.length}${name}`))!.name,
    );
    const parameterBytes = Buffer.alloc(512);
    for (const [at, value] of values.entries()) {
      const word = () =>
        Buffer.from((typeof value === "bigint" ? BigInt64Array.of(value) : Int32Array.of(value as number)).buffer);
      (Buffer.isBuffer(value) ? value : word()).copy(parameterBytes, kernel.parameters[at].offset);
    }
    const routine = new Program(90, kernel.codeAt).routineAt(Number(ENTRY))!;
    // A loop is unrolled into several copies.
    const pcs = Array.from({ length: (routine.end - routine.start) / 16 }, (_, at) => routine.start + 16 * at);
    const copies = pcs.filter((pc) => routine.step(pc).instruction.bulk);
    const { regionAt, read } = record([], regions);
    const launch = { grid: [3, 1, 1], blockDim: [32, 1, 1], parameterBytes, regionAt, read };
    const cause = copies
      .map((pc) => diagnoseInWords({ ...kernel, ...launch, fault, pc: BigInt(pc) }).cause)
      .find(Boolean);
    expect(cause).toMatchObject({ kind, text: expect.stringContaining(text) });
  });
});
