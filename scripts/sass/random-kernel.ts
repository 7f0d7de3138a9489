/** Seeded CUDA kernels that mix the operations that addresses are computed with. They have no undefined behaviour. */

/** The seeds whose results on a GPU are kept. A change to this file needs them recorded again. */
export const RECORDED = { first: 256, count: 128 };

const TYPES = ["u32", "i32", "u32", "i32", "u64", "i64"];
const CONSTANTS = ["1", "2", "3", "7", "12", "255", "1000", "4096", "65537", "-1", "-9", "0x7fffffff", "0x123456789"];
const INPUTS = ["threadIdx.x", "threadIdx.y", "blockIdx.x", "blockIdx.y", "blockDim.x", "gridDim.y", "p", "q", "tid"];

/** A, B and C stand for operands of type T; U is T's unsigned twin, W its last bit's number and K a small constant. */
const EXPRESSIONS = [
  ...["+", "-", "*", "&", "|", "^"].map((operator) => `(U)A ${operator} (U)B`),
  ...["<", "<=", ">", ">=", "==", "!="].map((operator) => `A ${operator} B ? C : A`),
  ...["(U)A * (U)B + (U)C", "(U)A + (U)B + (U)C", "(U)A - (U)B - (U)C", "((U)A << K) + (U)B", "-(U)A", "~A & B | C"],
  ...["(U)A << (B & W)", "A >> (B & W)", "A >> K", "(U)A << K", "(A >> K) & 1023", "(U)(A >> K) + (U)B"],
  ...["A / (T)((B & 0xffff) + 1)", "A % (T)((U)B >> 1 | 1)", "A / (T)(K + 2)", "A % (T)(K + 2)", "A / (T)(p | 1)"],
  ...["min(A, B)", "max(A, B)", "max(min(A, B), C)", "min((T)((U)A + (U)B), C)", "abs((i32)A | 1)"],
  ...["A < B && B != C", "A > B || C < A", "(A < B) != (B < C)", "(A & 4) ? B : C", "(U)A + (B < C)"],
  ...["(i64)(i32)A * (i32)B", "(u64)(u32)A * (u32)B + (u64)C", "(u64)(i64)(i32)A * 4 + (u64)q"],
  ...["__mulhi(A, B)", "__umulhi(A, B)", "__umul64hi(A, B)", "__mul64hi(A, B)", "__mul24(A, B)", "__sad(A, B, C)"],
  ...["(signed char)A", "(short)A", "(u16)A", "(u8)(A >> 8)", "(u16)A / (u16)(B | 1)", "(i32)((u32)A << K) >> K"],
  ...["__popc(A)", "__clz(A)", "__ffs(A)", "__brev(A)", "__clzll(A)", "__byte_perm(A, B, C)", "(1u << (A & 31)) - 1"],
  ...["__funnelshift_l(A, B, C)", "__funnelshift_rc(A, B, C & 63)", "__dp4a((i32)A, (i32)B, (i32)C)"],
  ...["in[A & 255]", "((const short*)in)[A & 511]", "((const u8*)in)[A & 1023]", "((const i64*)in)[A & 127]"],
  ...["((const signed char*)in)[A & 1023]", "sum(((const uint4*)in)[A & 63])", "row.at[A & 7]", "mix(A, B)"],
  ...["__float2int_rz((float)A * 0.37f)", "__float2int_rd(fmaf((float)(short)A, 1.7f, (float)(u8)B))"],
  ...["__float2uint_rn(fminf((float)A, (float)B) + 0.5f)", "(float)A < (float)B", "__float2ll_ru((float)A)"],
  ...["__float2int_rz(floorf((float)(short)A / (float)((B & 255) + 1)))", "__float_as_int(fabsf((float)A) - 3.f)"],
  ...["__double_as_longlong(fma((double)A, 0.37, -(double)B))", "__double2ll_rd((double)A * 1.7)", "(double)A < -2.5"],
  ...[
    "__double2int_rz(rint((double)(i32)A / ((B & 255) + 1)))",
    "__float_as_int(__dadd_rn(fabs((double)A), (float)B))",
  ],
  ...["__float_as_int(__half2float(__ushort_as_half(A & 0xbfff)))", "max(max(A, B), C)"],
];

/** Only where every lane of the warp takes part. */
const COLLECTIVES = [
  ...["__shfl_sync(~0u, A, B & 31)", "__shfl_up_sync(~0u, A, K)", "__shfl_down_sync(~0u, A, K, 16)"],
  ...["__shfl_xor_sync(~0u, A, K)", "__shfl_sync(~0u, A, K, 8)", "__ballot_sync(~0u, A < B)"],
  ...["__any_sync(~0u, A == B)", "__all_sync(~0u, A != B)", "__match_any_sync(~0u, (u32)A & 3)"],
  ...["REDUCE(add, (u32)A)", "REDUCE(min, (i32)A)", "REDUCE(max, (u32)A)", "REDUCE(xor, (u32)A)"],
  ...["exchange(tile, tid, A, B)", "__syncthreads_count(A < B)", "__syncthreads_or(A == B)"],
];

const PRELUDE = `
#include <cuda_fp16.h>
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef int i32;
typedef unsigned long long u64; typedef long long i64;
struct Row { u32 at[8]; };
#if __CUDA_ARCH__ >= 800
#define REDUCE(operation, value) __reduce_##operation##_sync(~0u, value)
#else
template <class T> static __device__ __forceinline__ T fold(T v, T (*combine)(T, T)) {
  for (int step = 1; step < 32; step *= 2) v = combine(v, __shfl_xor_sync(~0u, v, step));
  return v;
}
static __device__ u32 add_(u32 a, u32 b) { return a + b; }
static __device__ u32 xor_(u32 a, u32 b) { return a ^ b; }
static __device__ u32 max_(u32 a, u32 b) { return max(a, b); }
static __device__ i32 min_(i32 a, i32 b) { return min(a, b); }
#define REDUCE(operation, value) fold(value, operation##_)
#endif
static __device__ __forceinline__ u32 sum(uint4 v) { return v.x + v.y * 3 + (v.z ^ v.w); }
static __device__ __noinline__ u32 mix(u32 a, u32 b) { if (a & 1) for (u32 i = 0; i < (b & 3); i++) a = a * 5 + b; return a; }
static __device__ __forceinline__ u64 exchange(u64* tile, u32 tid, u64 value, u32 from) {
  __syncthreads(); tile[tid] = value; __syncthreads(); return tile[from & 63];
}
`;

export function seededRandom(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), 0x85ebca6b);
    return (Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) ^ (mixed >>> 16)) >>> 0;
  };
}

export function randomKernel(seed: number): string {
  const random = seededRandom(seed);
  const below = (limit: number): number => (random() >>> 8) % limit;
  const pick = (choices: string[]): string => choices[below(choices.length)] ?? "";
  const variables = ["v0", "v1", "v2", "v3"];
  // Every fourth kernel starts from values that the whole warp shares, to reach the uniform instructions.
  const starts =
    seed % 4 === 0 ? ["p", "q", "blockIdx.x + p", "blockIdx.y * q"] : ["in[tid]", "in[tid + 64] * q", "tid"];

  const expression = (templates: string[]): string => {
    const type = pick(TYPES);
    const operand = (): string => `((${type})${pick(below(3) ? variables : below(2) ? INPUTS : CONSTANTS)})`;
    const words: Record<string, string> = {
      A: `((${type})${pick(variables)})`,
      B: operand(),
      C: operand(),
      T: type,
      U: type.replace("i", "u"),
      W: type.endsWith("64") ? "63" : "31",
      K: String(1 + below(15)),
    };
    return pick(templates).replace(/\b[ABCTUWK]\b/g, (word) => words[word] ?? word);
  };
  const statements = (count: number, depth: number): string =>
    Array.from({ length: count }, () => statement(depth)).join(" ");
  const statement = (depth: number): string => {
    const [target, other] = [pick(variables), pick(variables)];
    const nested = (): string => statements(1 + below(2), depth + 1);
    const shapes = [
      () => `if (${target} & ${1 << below(4)}) { ${nested()} } else { ${nested()} }`,
      () => `for (u32 i = 0, n = ${other} & 7; i < n; i++) { ${nested()} if ((${target} & 7) == i) break; }`,
      () => `switch (${other} & 3) { case 0: ${nested()} break; case 1: ${nested()} case 2: ${nested()} }`,
      () => `{ u32 a[8]; for (u32 i = 0; i < 8; i++) a[i] = ${other} + i * i; ${target} ^= a[${target} & 7]; }`,
    ];
    const shape = depth < 2 ? shapes[below(24)] : undefined;
    if (shape) return shape();
    return `${target} ${pick(["^=", "^=", "="])} ${expression(depth === 0 && below(7) === 0 ? COLLECTIVES : EXPRESSIONS)};`;
  };

  return `extern "C" __global__ void k${seed}(const u32* in, u64* out, i32 p, i64 q, const __grid_constant__ Row row) {
  __shared__ u64 tile[64];
  u32 tid = threadIdx.y * blockDim.x + threadIdx.x;
  ${variables.map((name) => `${pick(TYPES)} ${name} = ${pick(starts)};`).join(" ")}
  ${statements(10, 0)}
  out[blockIdx.y * 64 + tid] = (u64)v0 + (u64)v1 * 3 + (u64)v2 * 5 + (u64)v3 * 7;
}
`;
}

/** The source of kernels `k<first>` and on. */
export function randomKernels(first: number, count: number): string {
  return PRELUDE + Array.from({ length: count }, (_, at) => randomKernel(first + at)).join("");
}
