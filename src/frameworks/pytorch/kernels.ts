/**
 * What PyTorch's asserting kernels take, and what they check, from their sources under aten/src/ATen/native/cuda.
 * A kernel is known by its name and its number of parameters, so one whose parameters have changed is left alone.
 */
import type { CompiledKernel, Signature } from "../../execution/signature.js";
import { scalarType } from "../../execution/types.js";
import { functionName, splitArguments } from "../../formats/demangle.js";
import { findDtype } from "../../formats/tensor/dtype.js";
import { type ArgumentReader, type Check, MAX_DIMS, offsetCalculatorBytes } from "./check.js";

export interface KnownKernel {
  name: RegExp;
  parameters: string[];
  input: keyof typeof ADVICE;
  checks(take: ArgumentReader): Check[];
}

/** By what the kernel checks. */
export const ADVICE = {
  index: "Check where the indices come from. The same call on the CPU raises an error that names the bad one.",
  row: "For an embedding, check that the tokenizer fits the model, and that no sequence is longer than its table of positions.",
  label:
    "Check that labels count from 0, that the last layer has an output for each class, and that padding uses ignore_index.",
  probability:
    "Look for the first NaN or infinity in the logits: an overflow in float16, a temperature of 0, or a row that is all masked.",
};

/** The parameters of a kernel that runs a lambda. The checks read its captures as CUDA builds lay them out. */
export const CLOSURE = ["N", "f"];

const names = (text: string) => text.split(" ");

/** A loss over labels. `count` reads how many there are. */
function loss(name: RegExp, parameters: string, count: (take: ArgumentReader) => number): KnownKernel {
  return {
    name,
    parameters: names(parameters),
    input: "label",
    checks: (take) => [
      {
        view: take.array("target", [count(take)]),
        valid: { from: 0, below: take.integer("n_classes"), of: "classes", ignored: take.integer("ignore_index") },
      },
    ],
  };
}

function selection(name: RegExp, parameters: string, size: string, input: KnownKernel["input"]): KnownKernel {
  return {
    name,
    parameters: names(parameters),
    input,
    checks: (take) => [
      { view: take.tensorInfo("indices"), valid: { from: 0, below: take.integer(size), of: "entries" } },
    ],
  };
}

/** The closure of `x[i]` and `x[i] = v`: offsets, two pointers, a count, then the indices' pointers and sizes. */
function advancedIndexChecks(take: ArgumentReader): Check[] {
  const [countAt, pointersAt] = [offsetCalculatorBytes(3) + 16, offsetCalculatorBytes(3) + 24];
  const count = take.field("f", countAt, 4);
  return Array.from({ length: count > 0 && count <= MAX_DIMS ? count : 0 }, (_, at) => {
    const size = take.field("f", pointersAt + 8 * (MAX_DIMS + at), 8);
    const view = take.lastOperand("f", 3, pointersAt + 8 * at, findDtype("int64"));
    return { view, valid: { from: -size, below: size, of: "entries" } };
  });
}

/** The closure of `gather` and `scatter`: offsets, the indices' pointer, then their bound. */
function scatterGatherChecks(take: ArgumentReader, operands: number): Check[] {
  // Releases that take 32-bit indices too have their type as a last template argument.
  const list = splitArguments(/_internal_kernel<(.*?)>::operator/.exec(take.kernel)?.[1] ?? "");
  const dtype = list.length === operands ? scalarType(list.at(-1)) : findDtype("int64");
  const pointerAt = offsetCalculatorBytes(operands);
  const valid = { from: 0, below: take.field("f", pointerAt + 8, 8), of: "entries" };
  return [{ view: take.lastOperand("f", operands, pointerAt, dtype), valid }];
}

const KERNELS: KnownKernel[] = [
  {
    name: /^vectorized_gather_kernel</,
    parameters: names("out inp idx num_ind slice_size ind_dim_size inp_stride out_stride allow_neg_indices"),
    input: "row",
    checks(take) {
      const size = take.integer("ind_dim_size");
      const valid = { from: take.integer("allow_neg_indices") ? -size : 0, below: size, of: "rows" };
      return [{ view: take.array("idx", [take.integer("num_ind")]), valid, position: take.block?.[0] }];
    },
  },
  selection(
    /^indexSelectSmallIndex</,
    "dst src indices dstSelectDim srcSelectDim innerSize srcSelectDimSize",
    "srcSelectDimSize",
    "row",
  ),
  selection(
    /^indexSelectLargeIndex</,
    "dst src indices dstSelectDim srcSelectDim totalSize innerSize srcSelectDimSize",
    "srcSelectDimSize",
    "row",
  ),
  selection(
    /^indexFuncSmallIndex</,
    "dst src indices dstAddDim srcAddDim innerSize dstAddDimSize dstNumel op alpha",
    "dstAddDimSize",
    "index",
  ),
  selection(
    /^indexFuncLargeIndex</,
    "dst src indices dstAddDim srcAddDim totalSize innerSize dstAddDimSize dstNumel op alpha",
    "dstAddDimSize",
    "index",
  ),
  {
    name: /^index_elementwise_kernel<\d+, \d+, (?:void )?(?:at::native::)?gpu_index_kernel</,
    parameters: CLOSURE,
    input: "index",
    checks: advancedIndexChecks,
  },
  {
    name: /^_scatter_gather_elementwise_kernel<.*_cuda_scatter_gather_internal_kernel</,
    parameters: CLOSURE,
    input: "index",
    checks: (take) => scatterGatherChecks(take, 3),
  },
  {
    name: /^_scatter_gather_elementwise_kernel<.*_cuda_scatter_fill_internal_kernel</,
    parameters: CLOSURE,
    input: "index",
    checks: (take) => scatterGatherChecks(take, 2),
  },
  loss(
    /^nll_loss_forward_reduce_cuda_kernel_1d</,
    "output total_weight input target weights size_average n_classes ignore_index",
    () => 1,
  ),
  loss(
    /^nll_loss_forward_reduce_cuda_kernel_2d</,
    "output total_weight input target weights size_average nframe ndim n_classes ignore_index",
    (take) => take.integer("nframe"),
  ),
  loss(
    /^nll_loss_forward_no_reduce_cuda_kernel</,
    "batch_size input target output weights n_classes ignore_index",
    (take) => take.integer("batch_size"),
  ),
  loss(
    /^nll_loss2d_forward_kernel</,
    "output total_weight input target weight n_classes map_nelem blocks_per_sample ignore_index",
    (take) => (take.blocks / take.integer("blocks_per_sample")) * take.integer("map_nelem"),
  ),
  {
    name: /^renormRowsL1</,
    parameters: names("dist rows cols"),
    input: "probability",
    checks: (take) => [
      { view: take.array("dist", [take.integer("rows"), take.integer("cols")]), valid: "not-negative" },
    ],
  },
  {
    name: /^sampleMultinomialOnce</,
    parameters: names("dest distributions categories sampled dist stride_dist stride_categories"),
    input: "probability",
    checks(take) {
      const shape = [take.integer("distributions"), take.integer("categories")];
      const strides = [take.integer("stride_dist"), take.integer("stride_categories")];
      return [{ view: take.array("dist", shape, strides), valid: "probability" }];
    },
  },
];

/** The name inside PyTorch's own namespaces, from a symbol or a demangled name; empty for anyone else's kernel. */
export function nativeName(kernel: string): string {
  return /^at::native::(?:\(anonymous namespace\)::)?(.*)/.exec(functionName(kernel))?.[1] ?? "";
}

export function knownKernel(kernel: string, parameterCount?: number): KnownKernel | undefined {
  const native = nativeName(kernel);
  return KERNELS.find(({ name, parameters: { length } }) => length === (parameterCount ?? length) && name.test(native));
}

export function pytorchSignature({ symbol, parameters }: CompiledKernel): Partial<Signature> | undefined {
  const names = knownKernel(symbol, parameters.length)?.parameters;
  return names && { parameters: parameters.map((slot, at) => ({ ...slot, name: names[at] })) };
}

/** An assert in a lambda prints no kernel's name. Each of these files runs all its asserting lambdas in one kernel. */
const LAMBDA_RUNNERS: [RegExp, string][] = [
  [/\bnative\/cuda\/IndexKernel\.cu$/, "index_elementwise_kernel"],
  [/\bnative\/cuda\/ScatterGatherKernel\.cu$/, "_scatter_gather_elementwise_kernel"],
];

export function kernelOfLambdaIn(file: string): string | undefined {
  return LAMBDA_RUNNERS.find(([pattern]) => pattern.test(file))?.[1];
}
