/** Compares a CUDA function's parameters with those of its ROCm equivalent. */
import { rowOf } from "./catalog.js";
import { baseType, type Parameter } from "./prototypes.js";

const INTEGER_BITS: Record<string, number> = {
  int: 32,
  rocblas_int: 32,
  rocsparse_int: 32,
  int64_t: 64,
  "long long": 64,
  "long long int": 64,
  rocblas_stride: 64,
  hipblasStride: 64,
};
/** Number types that several ROCm libraries each name in their own way. */
const NUMBERS: Record<string, RegExp> = {
  "unsigned long long": /^unsigned long long(?: int)?$/,
  __half: /^(?:__half|rocblas_half|hipblasHalf)$/,
  __nv_bfloat16: /^rocblas_bfloat16$/,
  cuComplex: /^(?:roc\w+_float_complex|hip(?:blas|Float)?Complex)$/,
  cuDoubleComplex: /^(?:roc\w+_double_complex|hip(?:blas)?DoubleComplex)$/,
};

function corresponds(ours: Parameter, theirs: Parameter): boolean {
  const depth = ({ type }: Parameter) => type.split("*").length - 1;
  const isConst = ({ type }: Parameter) => type.startsWith("const ");
  const [from, to] = [baseType(ours), baseType(theirs)];
  if (depth(ours) !== depth(theirs) || (depth(ours) > 0 && isConst(ours) && !isConst(theirs))) return false;
  // `T**` does not convert to `const T**`.
  if (!isConst(ours) && /^const .*\*\*$/.test(theirs.type)) return false;
  const [fromBits, toBits] = [INTEGER_BITS[from], INTEGER_BITS[to]];
  if (fromBits && toBits) return depth(ours) > 0 ? fromBits === toBits : fromBits <= toBits;
  return from === to || (NUMBERS[from]?.test(to) ?? [rowOf(from)?.hip, rowOf(from)?.roc].includes(to));
}

/** Whether each argument can be handed on in its place. Equal types in another order do not count. */
export function canForward(ours: Parameter[], theirs: Parameter[]): boolean {
  return (
    ours.length === theirs.length &&
    ours.every((parameter, at) => {
      const other = theirs[at];
      const moved = other?.name !== parameter.name && theirs.some(({ name }) => name === parameter.name);
      return other !== undefined && !moved && corresponds(parameter, other);
    })
  );
}
