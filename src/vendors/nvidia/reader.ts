import type { Reader } from "../../platform/reader.js";

export const nvidiaReader: Reader = {
  recognises: () => false,
  explain: async () => ({ findings: [], notes: [] }),
};
