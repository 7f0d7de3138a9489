import type { FrameworkSignature } from "../execution/signature.js";
import { pytorchSignature } from "./pytorch/kernels.js";
import { tritonSignature } from "./triton/signature.js";

export const FRAMEWORK_SIGNATURES: FrameworkSignature[] = [tritonSignature, pytorchSignature];
