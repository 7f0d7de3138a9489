import type { Reader, ReaderInputs } from "../../platform/reader.js";
import { kindOf } from "./dump/kind.js";
import { explainNpuSmi } from "./health/npu-smi.js";

/** The logs are read a second time, whole, only when something shows that they are an Ascend program's. */
function showsAscend({ files, scene, logFindings }: ReaderInputs): boolean {
  return (
    files.length > 0 || scene?.manifest.vendor === "ascend" || logFindings.some(({ vendor }) => vendor === "ascend")
  );
}

export const reader: Reader = {
  recognises: ({ head }) => kindOf(head) !== undefined,

  async explain(inputs) {
    const { notes, tables } = explainNpuSmi(inputs.logs);
    if (!showsAscend(inputs)) return { findings: [], notes, tables };
    const faults = (await import("./explain/explain.js")).explainFaults(inputs);
    return { ...faults, notes: [...faults.notes, ...notes] };
  },

  async tensors(inputs) {
    if (inputs.files.length === 0) return { tensors: [], notes: [] };
    return (await import("./explain/tensors.js")).savedTensors(inputs);
  },
};
