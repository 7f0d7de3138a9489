import type { Dtype } from "../../formats/tensor/dtype.js";
import type { Tolerance, ToleranceSet } from "../../model/comparison.js";

const EXACT: Tolerance = { rtol: 0, atol: 0 };

/** The defaults of `torch.testing.assert_close`. It compares every other dtype exactly. */
const TORCH: Record<string, Tolerance> = {
  float16: { rtol: 1e-3, atol: 1e-5 },
  bfloat16: { rtol: 1.6e-2, atol: 1e-5 },
  float32: { rtol: 1.3e-6, atol: 1e-5 },
  float64: { rtol: 1e-7, atol: 1e-7 },
  complex32: { rtol: 1e-3, atol: 1e-5 },
  complex64: { rtol: 1.3e-6, atol: 1e-5 },
  complex128: { rtol: 1e-7, atol: 1e-7 },
};

/** From Triton-Ascend's accuracy comparison example, which has no rule for other floats. */
const ASCEND: Record<string, Tolerance> = {
  float16: { rtol: 1e-3, atol: 1e-3 },
  bfloat16: { rtol: 1e-3, atol: 1e-3 },
  float32: { rtol: 1e-4, atol: 1e-4 },
};

/** The loosest tolerance of these dtypes, as `torch.testing` picks it. */
export function toleranceFor(dtypes: Dtype[], set: ToleranceSet = "torch"): Tolerance {
  const each = dtypes.map(({ name }) => (set === "ascend" ? ASCEND[name] : undefined) ?? TORCH[name] ?? EXACT);
  return { rtol: Math.max(...each.map(({ rtol }) => rtol)), atol: Math.max(...each.map(({ atol }) => atol)) };
}

/** The float with the fewest mantissa bits, if any of these is a float. */
export function coarsest(dtypes: Dtype[]): Dtype | undefined {
  const bits = (dtype: Dtype) => dtype.float?.mantissaBits ?? 0;
  return dtypes.filter((dtype) => dtype.float).sort((a, b) => bits(a) - bits(b))[0];
}

/**
 * The relative error that rounding alone explains. Wide floats are also what sums are kept in, so they gather the
 * errors of thousands of steps; narrow ones are rounded once or twice at the end.
 */
export function roundingLimit(dtype: Dtype | undefined): number {
  if (!dtype?.float) return 0;
  const bits = dtype.float.mantissaBits;
  const steps = bits >= 23 ? 256 : bits >= 10 ? 4 : bits >= 7 ? 2 : 1;
  return steps * 2 ** -bits;
}
