import { elfHeader } from "../../formats/elf/elf.js";
import type { Reader } from "../../platform/reader.js";
import { isCore } from "./dump/recognise.js";

export const nvidiaReader: Reader = {
  recognises: (file) => isCore(elfHeader(file.head)),
  async explain(inputs) {
    if (inputs.files.length === 0 && inputs.scene?.manifest.vendor !== "nvidia") return { findings: [], notes: [] };
    return (await import("./explain/findings.js")).explainCores(inputs);
  },
};
