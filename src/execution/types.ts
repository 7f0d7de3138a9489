/** What a parameter's type, in C++'s, OpenCL's, Triton's or NumPy's spelling, says of its bytes. */
import { type Dtype, findDtype } from "../formats/tensor/dtype.js";

const SCALARS: Record<string, string[]> = {
  bool: ["bool", "i1", "u1"],
  int8: ["char", "signed char", "i8"],
  uint8: ["unsigned char", "uchar", "u8"],
  int16: ["short", "i16"],
  uint16: ["unsigned short", "ushort", "u16"],
  int32: ["int", "i32"],
  uint32: ["unsigned int", "unsigned", "uint", "u32"],
  int64: ["long", "long long", "i64"],
  uint64: ["unsigned long", "unsigned long long", "ulong", "u64"],
  float8_e4m3fn: ["fp8e4nv"],
  float8_e5m2: ["fp8e5"],
  float16: ["__half", "c10::Half", "cutlass::half_t", "fp16"],
  bfloat16: ["__nv_bfloat16", "__hip_bfloat16", "c10::BFloat16", "cutlass::bfloat16_t", "bf16"],
  float32: ["float", "fp32", "f32"],
  float64: ["double", "fp64"],
};
const DTYPE_NAMES = new Map(
  Object.entries(SCALARS).flatMap(([dtype, names]) => [dtype, ...names].map((name) => [name, dtype])),
);

export function scalarType(type: string | undefined): Dtype | undefined {
  return findDtype(DTYPE_NAMES.get(type ?? ""));
}

export function isPointerType(type: string | undefined): boolean {
  return /^\*|[*&]( (const|restrict))*$/.test(type ?? "");
}

/** "int" for "const int*". "i32" for "*i32", and for Triton's constant pointer "*ki32". */
export function pointeeName(type = ""): string | undefined {
  const unqualified = type.replace(/\b(?:const|volatile|restrict)\b/g, "");
  return type.includes("*") ? unqualified.replace(/^\*k|\*/, "").trim() : undefined;
}

export function pointeeType(type: string | undefined): Dtype | undefined {
  return scalarType(pointeeName(type));
}

/** The demangler writes "float const*", and most people "const float*". */
export function asWritten(type: string): string {
  return type.replace(/^([\w: ]+?) ((?:const|volatile)(?: const| volatile)?)(?=\*)/, "$2 $1");
}
