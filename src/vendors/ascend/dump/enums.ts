/** The numbers and names that CANN gives to element types, layouts and kinds of tensor. */
import type { TensorArgument } from "./fault.js";

const words = (list: string) => list.trim().split(/\s+/);

/** By their number in a dump, which is not their `aclDataType`. */
const DTYPES = words(`
  undefined float32 float16 int8 uint8 int16 uint16 int32 int64 uint32 uint64 bool float64 string dual_sub_int8
  dual_sub_uint8 complex64 complex128 qint8 qint16 qint32 quint8 quint16 resource string_ref dual variant bfloat16 int4
  uint1 int2 uint2 complex32 hifloat8 float8_e5m2 float8_e4m3fn float8_e8m0fnu float6_e3m2 float6_e2m3 float4_e2m1
  float4_e1m2 hifloat4 hifloat4_scale`);

const FORMATS = words(`
  NCHW NHWC ND NC1HWC0 FRACTAL_Z NC1C0HWPAD NHWC1C0 FSR_NCHW FRACTAL_DECONV C1HWNC0 FRACTAL_DECONV_TRANSPOSE
  FRACTAL_DECONV_SP_STRIDE_TRANS NC1HWC0_C04 FRACTAL_Z_C04 CHWN FRACTAL_DECONV_SP_STRIDE8_TRANS HWCN NC1KHKWHWC0
  BN_WEIGHT FILTER_HWCK HASHTABLE_LOOKUP_LOOKUPS HASHTABLE_LOOKUP_KEYS HASHTABLE_LOOKUP_VALUE HASHTABLE_LOOKUP_OUTPUT
  HASHTABLE_LOOKUP_HITS C1HWNCoC0 MD NDHWC FRACTAL_ZZ FRACTAL_NZ NCDHW DHWCN NDC1HWC0 FRACTAL_Z_3D CN NC DHWNC
  FRACTAL_Z_3D_TRANSPOSE FRACTAL_ZN_LSTM FRACTAL_Z_G RESERVED ALL NULL ND_RNN_BIAS FRACTAL_ZN_RNN YUV YUV_A NCL
  FRACTAL_Z_WINO C1HWC0`);

const DTYPE_ALIASES = new Map([
  ["float", "float32"],
  ["double", "float64"],
  ["bf16", "bfloat16"],
]);

export const ROLE_OF_KIND: Record<number, TensorArgument["role"]> = {
  2: "input",
  3: "output",
  4: "workspace",
  7: "tiling",
  12: "output",
};

export function dtypeOfNumber(number: number): string | undefined {
  return number === 0 ? undefined : (DTYPES[number] ?? `type ${number}`);
}

/** From a log's "DT_FLOAT16" or a kernel file's "float16". */
export function dtypeOfName(name: string): string | undefined {
  const plain = name.toLowerCase().replace(/^dt_/, "");
  return plain === "undefined" ? undefined : (DTYPE_ALIASES.get(plain) ?? plain);
}

/** The higher bytes of a format hold its sub-format and block size. */
export function formatOfNumber(number: number): string {
  return FORMATS[number & 0xff] ?? `format ${number}`;
}
