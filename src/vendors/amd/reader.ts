/** Recognises AMD's files cheaply, and loads what explains them only when there is something to explain. */

import type { InputFile, Reader } from "../../platform/reader.js";
import { noting } from "../../util/errors.js";
import { isLookup } from "./api/lookup-file.js";
import { fatBinaryOf, isAmdgpuElf, isBundle } from "./isa/offload-bundles.js";

function isHipProgram({ source }: InputFile): boolean {
  return noting([], () => fatBinaryOf(source)) !== undefined;
}

export const amdReader: Reader = {
  recognises: (file) => isAmdgpuElf(file.head) || isBundle(file.head) || isLookup(file.head) || isHipProgram(file),
  async explain(inputs) {
    const isOurs = inputs.files.length > 0 || inputs.logFindings.some(({ vendor }) => vendor === "amd");
    return isOurs ? (await import("./explain/explain.js")).explainAmd(inputs) : { findings: [], notes: [] };
  },
};
