import { elfHeader } from "../../formats/elf/elf.js";
import type { Reader } from "../../platform/reader.js";
import { isCore } from "./dump/recognise.js";

export const nvidiaReader: Reader = {
  recognises: (file) => isCore(elfHeader(file.head)),
  async explain(exhibits) {
    if (exhibits.files.length === 0 && exhibits.scene?.manifest.vendor !== "nvidia") return { findings: [], notes: [] };
    return (await import("./explain/findings.js")).explainCores(exhibits);
  },
};
