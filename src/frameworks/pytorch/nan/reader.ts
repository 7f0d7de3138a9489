import type { Reader, ReaderInputs } from "../../../platform/reader.js";

export const INPUTS_PATH = "nan/inputs.safetensors";

async function savedInputs({ scene }: ReaderInputs) {
  const source = scene?.files.find(({ path }) => path === INPUTS_PATH)?.source;
  return source ? (await import("../../../formats/tensor/safetensors.js")).readSafetensors(source) : [];
}

export const reader: Reader = {
  recognises: ({ head }) => head.toString("latin1", 0, 32).startsWith('{"faultsceneNan"'),

  async explain(inputs) {
    if (inputs.files.length === 0) return { findings: [], notes: [] };
    const [{ readRecord }, { findingOf, notesOn }] = await Promise.all([import("./record.js"), import("./finding.js")]);
    const records = inputs.files.map(({ source }) => readRecord(source));
    const saved = await savedInputs(inputs).catch(() => []);
    return {
      findings: records.map((record) => findingOf(record, saved)),
      notes: records.flatMap((record) => notesOn(record, saved.length > 0)),
      // The log's NaN losses only repeat it.
      ignores: ({ category }) => category === "accuracy",
    };
  },

  tensors: async (inputs) => ({ tensors: await savedInputs(inputs), notes: [] }),
};
