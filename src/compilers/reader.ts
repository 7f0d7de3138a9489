import type { Explanation, Reader } from "../platform/reader.js";
import { PATHS } from "./capture/record.js";
import { isStageFile } from "./triton/stage-files.js";

const NOTHING: Explanation = { findings: [], notes: [] };

export const compilerReader: Reader = {
  recognises: isStageFile,
  async explain(inputs) {
    const { scene, files } = inputs;
    const isCompile = scene?.files.some(({ path }) => path === PATHS.record);
    const compile = scene && isCompile ? (await import("./capture/enrich.js")).explainCompile(scene, inputs) : NOTHING;
    if (files.length === 0) return compile;
    const { tables, notes } = (await import("./triton/stages.js")).listStages(files);
    return { ...compile, tables, notes: [...compile.notes, ...(isCompile ? [] : notes)] };
  },
};
