/** How to get the source line, in the terms of whatever built the kernel. */

import type { FaultInputs } from "../../../execution/fault-inputs.js";
import type { ResolvedLaunch } from "../../../execution/resolved-launch.js";
import { functionName } from "../../../formats/demangle.js";
import type { Frame } from "../../../model/common.js";
import { sole } from "../../../util/lists.js";

const LIBRARY_KERNEL =
  /^(?:at|c10|at_cuda_detail|cu(?:blas|sparse|solver|dnn|fft|rand)\w*)::|^(?:nccl|nvjet|cudnn|sm\d+_|(?:volta|turing|ampere)_)/;

const BY_PACKAGE: Record<string, string> = {
  jax: "JAX gave this kernel no line information. A Pallas kernel can be stepped through with pallas_call(…, interpret=True).",
  numba: "For the source line, use @cuda.jit(lineinfo=True), which costs no speed.",
  cupy: 'For the source line, build the kernel with options=("-lineinfo",), which costs no speed.',
};

/** The package whose code launched the kernel or, if the script called a compiled one, the only such that it loaded. */
function launchingPackage({ scene }: FaultInputs, { candidates }: ResolvedLaunch): string | undefined {
  const file = candidates[0]?.stack[0]?.file ?? "";
  const loaded = scene?.manifest.environment
    .map(({ label }) => label)
    .filter((label) => /^(?:torch|jax|cupy)$/.test(label));
  return /-packages\/(?:numba_cuda\/)?(\w+)\//.exec(file)?.[1] ?? sole(loaded ?? []);
}

export function lineInformationAdvice(
  inputs: FaultInputs,
  launch: ResolvedLaunch | undefined,
  stack: Frame[],
): string[] {
  if (!launch || stack.length === 0 || stack.some((frame) => frame.line !== undefined)) return [];
  if (launch.language === "triton") return ["For the source line, run with TRITON_DISABLE_LINE_INFO=0."];
  if (LIBRARY_KERNEL.test(functionName(launch.symbol))) {
    return ["This library ships its kernels without line information. Look first at what was passed to it."];
  }
  const launcher = launchingPackage(inputs, launch);
  const advice = Object.entries(BY_PACKAGE).find(([name]) => name === launcher)?.[1];
  return [
    advice ??
      "For the source line, build with line information, which costs no speed: -lineinfo for nvcc, NVRTC and CuPy " +
        "(or set NVCC_APPEND_FLAGS=-lineinfo), -gline-tables-only for clang, lineinfo=True for Numba.",
  ];
}
