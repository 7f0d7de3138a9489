import type { Exhibits, Reader } from "../../platform/reader.js";
import { kindOf } from "./dump/kind.js";
import { explainNpuSmi } from "./health/npu-smi.js";

/** The logs are read a second time, whole, only when something shows that they are an Ascend program's. */
function showsAscend({ files, scene, logFindings }: Exhibits): boolean {
  return (
    files.length > 0 || scene?.manifest.vendor === "ascend" || logFindings.some(({ vendor }) => vendor === "ascend")
  );
}

export const reader: Reader = {
  recognises: ({ head }) => kindOf(head) !== undefined,

  async explain(exhibits) {
    const { notes, tables } = explainNpuSmi(exhibits.logs);
    if (!showsAscend(exhibits)) return { findings: [], notes, tables };
    const faults = (await import("./explain/explain.js")).explainFaults(exhibits);
    return { ...faults, notes: [...faults.notes, ...notes] };
  },

  async tensors(exhibits) {
    if (exhibits.files.length === 0) return { tensors: [], notes: [] };
    return (await import("./explain/tensors.js")).savedTensors(exhibits);
  },
};
