/** Kinds of cause, on what nvcc and Triton really compile. The launches are made up: no GPU has run them. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtOnce } from "../../../../support/cache.js";
import { fixture } from "../../../../support/cli.js";
import { condaTool, describeWith, tool } from "../../../../support/needs.js";
import { compile, openCubin, sourceOf } from "../../isa/cubins.js";
import { type Arguments, diagnoseLaunch, type Tensor } from "./launched.js";

const tensor =
  (dtype: string, bytes: number) =>
  (...shape: number[]): Tensor => ({ content: shape.reduce((size, side) => size * side, bytes), dtype, shape });
const [bf16, f16, f32] = [tensor("bfloat16", 2), tensor("float16", 2), tensor("float32", 4)];
const i32 = (...values: number[]): Tensor => ({
  content: Int32Array.from(values),
  dtype: "int32",
  shape: [values.length],
});
const counting = (length: number, value = (at: number) => at + 1) => Array.from({ length }, (_, at) => value(at));

type Row = [
  title: string,
  kernel: string,
  grid: number[],
  given: Arguments,
  kind: string,
  says: string,
  advice: string,
];

function check(found: ReturnType<typeof diagnoseLaunch>, [, , , , kind, says, advice]: Row): void {
  expect(found?.cause).toMatchObject({ kind, text: expect.stringContaining(says) });
  expect(found?.advice).toEqual([expect.stringContaining(advice)]);
}

const SIDE = 4096;
const backward = (grad: Tensor) => ({
  ...{ "*bf16 grad": grad, "*bf16 x": bf16(SIDE, SIDE) },
  ...{ "*bf16 out": bf16(SIDE, SIDE), "i32 count": SIDE * SIDE },
});
const biased = (ids: Partial<Tensor>) => ({
  "*bf16 hidden": bf16(256, 1024),
  "*i64 ids": { content: 0, dtype: "int64", shape: [256, 6], ...ids },
  "*bf16 bias": bf16(64, 1024),
});
const NARROW_IDS = Int32Array.from(counting(3072, (at) => (at < 1536 ? (at * 37 + 5) % 64 : 0)));
const ONE_LARGE_ID = BigInt64Array.from(
  counting(1536, (at) => (at === 0 ? 2 ** 32 + 5 : at % 64)),
  BigInt,
);

// biome-ignore format: a table
const TRITON: Row[] = [
  ["a wrap that only the high word has", "chunk_gram", [512, 576], { "*bf16 keys": bf16(9, 32768, 64, 128), "*bf16 out": bf16(9, 32768, 64, 64), "i32 length": 32768 }, "int32-overflow", "16777279 × 128 is 2147491712, which wraps to -2147475584", "tl.int64"],
  ["a product of products", "chunk_gram", [1, 513], { "*bf16 keys": bf16(9, 32768, 64, 128), "*bf16 out": bf16(9, 32768, 64, 64), "i32 length": 32768 }, "int32-overflow", "512 × `length` (32768) × 128 is 2147483648", "tl.int64"],
  ["a block's offset", "scale_blocks", [2200000], { "*bf16 x": bf16(2252800000), "*bf16 out": bf16(2252800000), "i64 count": 2252800000n }, "int32-overflow", "program_id(0) (2199999) × 1024", "tl.int64"],
  ["a row's offset", "scale_rows", [600000], { "*bf16 x": bf16(600000, 4096), "*bf16 out": bf16(600000, 4096) }, "int32-overflow", "program_id(0) (599999) × 4096", "tl.int64"],
  ["a tile's offset", "scale_tiles", [1100000], { "*fp32 x": f32(17600000, 128), "*fp32 out": f32(17600000, 128) }, "int32-overflow", "program_id(0) (1099999) × 2048", "tl.int64"],
  ["an expanded tensor", "relu_backward", [8192], backward({ ...bf16(SIDE, SIDE), content: 2, strides: [0, 0] }), "wrong-layout", "`grad` has shape [4096, 4096] with strides [0, 0], so only 1 element", ".contiguous()"],
  ["the same, of which only the bytes are known", "relu_backward", [8192], backward({ content: 2 }), "missing-bounds-check", "`grad` has 1 element", "The mask fits another argument"],
  ["int32s in a tensor of int64s", "add_bias", [256], biased({ content: NARROW_IDS }), "bad-index", "which is two int32s, 5 and 42, read as one", "stored int32s"],
  ["one id that only looks like two", "add_bias", [256], biased({ content: ONE_LARGE_ID }), "bad-index", "`ids[0, 0]` is 4294967301; `bias`", "Find what wrote"],
  ["a view of a tensor of another type", "add_bias", [256], biased({ content: ONE_LARGE_ID, dtype: "float32", shape: [3072] }), "bad-index", "`ids[0]` is 4294967301; `bias`", "Find what wrote"],
  ["a bound that is a difference", "sum_sequences", [4], { "*fp32 x": f32(4096, 512), "*i32 starts": i32(0, 1000, 2000, 3000, 900000), "*fp32 out": f32(4, 512) }, "bad-index", "`starts[4]` is 900000 and bounds the loop", "Find what wrote"],
  ["a bound that is a quotient", "sum_lengths", [4], { "*fp32 x": f32(4, 4096), "*i32 lengths": i32(100, 4000, 90000000, 30), "*fp32 out": f32(4), "i32 stride": 4096 }, "bad-index", "`lengths[2]` is 90000000 and bounds the loop", "Find what wrote"],
];

const COUNT = 2 ** 22;
const scaled = (x: Tensor) => ({ "const float* x": x, "float* out": f32(COUNT), "int count": COUNT });
const lookedUp = (type: string, ids: Tensor) => ({
  "const float* table": f32(1000),
  [`const ${type}* ids`]: ids,
  "float* out": f32(32),
});
const floats = (value?: (at: number) => number) => ({ content: Float32Array.from(counting(32, value)) });
const typed = { dtype: "float32", shape: [32] };

// biome-ignore format: a table
const CUDA: Row[] = [
  ["a row's offset", "shiftedRows", [600000], { "const float* x": { content: 9830400000 }, "float* out": f32(600000) }, "int32-overflow", "blockIdx.x (599999) × 4096", "int64_t"],
  ["a shift", "shiftedVectors", [150000], { "const float4* x": { content: 9830400000 }, "float4* out": f32(600000) }, "int32-overflow", "blockIdx.x (149999) × 16384", "int64_t"],
  ["a bound that is a difference", "rowSums", [4], { "const float* values": f32(4096), "const int* starts": i32(0, 1000, 2000, 3000, 90000000), "float* out": f32(256) }, "bad-index", "`starts[4]` is 90000000 and bounds the loop", "Find what wrote"],
  ["halves taken for floats", "scaleAll", [COUNT / 32], scaled(f16(COUNT)), "wrong-layout", "`x` holds float16, and the kernel takes it for float32", "Convert it to float32"],
  ["a workspace of bytes that is too small", "scaleAll", [COUNT / 32], scaled(tensor("uint8", 1)(COUNT)), "missing-bounds-check", "`x` has", "too small"],
  ["a broadcast row", "scaleAll", [COUNT / 32], scaled({ ...f32(2048, 2048), content: 8192, strides: [0, 1] }), "wrong-layout", "strides [0, 1], so only 2048 elements", ".contiguous()"],
  ["a kernel that uses the stride of 0", "addStrided", [COUNT / 32, 2], { "const float* x": { ...f32(4096, 2048), content: 8192, strides: [0, 1] }, "float* out": f32(32), "int stride": 0 }, "missing-bounds-check", "no bounds check stops it", "Test the index"],
  ["floats taken for indices", "lookUp", [1], lookedUp("int", { ...floats(), ...typed }), "wrong-layout", "`ids[0]` is 1, and was read as 1065353216", "Convert it to int32"],
  ["the same, of an unknown type", "lookUp", [1], lookedUp("int", floats()), "bad-index", "is 1065353216, which is the bits of the float32 1;", "read as floats too"],
  ["large indices that are no floats", "lookUp", [1], lookedUp("int", i32(...counting(32, (at) => 9e8 + at))), "bad-index", "`ids[0]` is 900000000; `table`", "Find what wrote"],
  ["int32s taken for int64s", "lookUpWide", [1], lookedUp("long", i32(...counting(64))), "wrong-layout", "`ids` holds int32, and the kernel takes it for int64", "Convert it to int64"],
  ["a float that is converted", "sample", [1], lookedUp("float", { ...floats((at) => (at === 7 ? 4e8 : at)), ...typed }), "bad-index", "`ids[7]` is 400000000;", "Find what wrote"],
];

const gridOf = ([x = 1, y = 1]: number[]): [number, number, number] => [x, y, 1];

describeWith({ python: condaTool("python", "python") }, "in Triton's code", ({ python }) => {
  test.each(TRITON)("%s", (...row) => {
    const [, kernel, grid, given] = row;
    const folder = builtOnce([python, sourceOf("sass", "kinds.py")], (cwd) => {
      execFileSync(python, ["-B", fixture("sass", "kinds.py")], { cwd, env: { ...process.env, TRITON_HOME: cwd } });
    });
    const launch = { grid: gridOf(grid), blockDim: gridOf([128]), language: "triton" as const };
    check(diagnoseLaunch(openCubin(join(folder, `${kernel}.cubin`)), kernel, given, launch), row);
  });
});

describeWith({ nvcc: tool("nvcc") }, "in nvcc's code", ({ nvcc }) => {
  test.each(CUDA)("%s", (...row) => {
    const [, kernel, grid, given] = row;
    const cubin = openCubin(compile(nvcc, sourceOf("sass", "kinds.cu"), 90));
    check(diagnoseLaunch(cubin, kernel, given, { grid: gridOf(grid), blockDim: gridOf([32]) }), row);
  });
});
