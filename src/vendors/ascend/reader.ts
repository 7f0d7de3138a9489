import type { Reader, ReaderInputs } from "../../platform/reader.js";
import { kindOf } from "./dump/kind.js";
import { explainNpuSmi } from "./health/npu-smi.js";

/** The logs are read a second time, whole, only when something shows that they are an Ascend program's. */
function showsAscend({ files, scene, logFindings }: ReaderInputs): boolean {
  return (
    files.length > 0 || scene?.manifest.vendor === "ascend" || logFindings.some(({ vendor }) => vendor === "ascend")
  );
}

/** HCCL's timeouts may be listed under the error that led to them, which can be any vendor's or none's. */
function showsHccl({ logFindings }: ReaderInputs): boolean {
  const isWait = ({ category }: { category?: string }) => category === "hang" || category === "communication";
  return logFindings.some(
    (finding) =>
      (finding.vendor === "ascend" && isWait(finding)) ||
      finding.consequences.some((later) => isWait(later) && (finding.vendor === "ascend" || finding.vendor === "none")),
  );
}

export const reader: Reader = {
  recognises: ({ head }) => kindOf(head) !== undefined,

  async explain(inputs) {
    const { notes, tables } = explainNpuSmi(inputs.logs);
    const waits = showsHccl(inputs) ? (await import("./hccl/explain.js")).explainWaits(inputs.logs) : undefined;
    notes.push(...(waits?.notes ?? []));
    if (!showsAscend(inputs)) return { findings: waits?.findings ?? [], notes, tables };
    const faults = (await import("./explain/explain.js")).explainFaults(inputs);
    return {
      ...faults,
      findings: [...faults.findings, ...(waits?.findings ?? [])],
      notes: [...faults.notes, ...notes],
    };
  },

  async tensors(inputs) {
    if (inputs.files.length === 0) return { tensors: [], notes: [] };
    return (await import("./explain/tensors.js")).savedTensors(inputs);
  },
};
