import type { CompiledKernel, Signature } from "../../execution/signature.js";
import { fitsLayout } from "../../execution/triton-signature.js";

/** Triton alone gives a kernel in a Python file a plain name, a fixed block size and a last, hidden, global pointer. */
function looksLikeTriton({ symbol, parameters, requiredBlockDim, definition }: CompiledKernel): boolean {
  if (!requiredBlockDim || !parameters.at(-1)?.globalPointer || symbol.startsWith("_Z")) return false;
  return symbol.startsWith("triton_") || definition?.file?.endsWith(".py") === true;
}

export function tritonSignature(kernel: CompiledKernel): Partial<Signature> | undefined {
  const { declared, parameters: slots } = kernel;
  if (declared && fitsLayout(declared, slots)) {
    const parameters = slots.map((slot, at) => ({ ...slot, ...declared[at] }));
    return { parameters, hidden: slots.length - declared.length, language: "triton" };
  }
  return declared || looksLikeTriton(kernel) ? { language: "triton" } : undefined;
}
