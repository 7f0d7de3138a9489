import type { Reader } from "../../platform/reader.js";
import { isAscendFile } from "./diagnose/exhibits.js";
import { explainAscend } from "./diagnose/explain.js";
import { ascendTensors } from "./diagnose/tensors.js";

export const reader: Reader = {
  recognises: isAscendFile,
  explain: async (exhibits) => explainAscend(exhibits),
  tensors: async (exhibits) => ascendTensors(exhibits),
};
