/** What a parameter's type, in C++'s or Triton's spelling, says of its bytes. */
import { type Dtype, findDtype } from "../formats/tensor/dtype.js";

const SCALARS: Record<string, string[]> = {
  int8: ["char", "signed char", "i8"],
  uint8: ["unsigned char", "u8", "bool", "u1"],
  int16: ["short", "i16"],
  uint16: ["unsigned short", "u16"],
  int32: ["int", "i32"],
  uint32: ["unsigned int", "u32"],
  int64: ["long", "long long", "i64"],
  uint64: ["unsigned long", "unsigned long long", "u64"],
  float16: ["__half", "c10::Half", "cutlass::half_t", "fp16"],
  bfloat16: ["__nv_bfloat16", "c10::BFloat16", "cutlass::bfloat16_t", "bf16"],
  float32: ["float", "fp32", "f32"],
  float64: ["double", "fp64"],
};
const DTYPE_NAMES = new Map(Object.entries(SCALARS).flatMap(([dtype, names]) => names.map((name) => [name, dtype])));

export function scalarType(type: string | undefined): Dtype | undefined {
  return findDtype(DTYPE_NAMES.get(type ?? ""));
}

export function isPointerType(type: string | undefined): boolean {
  return /^\*|[*&]( (const|restrict))*$/.test(type ?? "");
}

/** Of "const int*" or "*i32". */
export function pointeeType(type = ""): Dtype | undefined {
  return isPointerType(type)
    ? scalarType(
        type
          .replace(/\b(?:const|volatile|restrict)\b/g, "")
          .replace("*", "")
          .trim(),
      )
    : undefined;
}

/** The demangler writes "float const*", and most people "const float*". */
export function asWritten(type: string): string {
  return type.replace(/^([\w: ]+?) ((?:const|volatile)(?: const| volatile)?)(?=\*)/, "$2 $1");
}
