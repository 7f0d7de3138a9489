import type { InputFile, Reader } from "../../../platform/reader.js";

const startsWith = ({ head }: InputFile, key: string): boolean =>
  head.toString("latin1", 0, 32).startsWith(`{"${key}"`);
const isOfHost = (file: InputFile): boolean => startsWith(file, "faultsceneOomKill");

export const reader: Reader = {
  recognises: (file) => isOfHost(file) || startsWith(file, "faultsceneOutOfMemory"),

  async explain({ files }) {
    if (files.length === 0) return { findings: [], notes: [] };
    const [records, findings] = await Promise.all([import("./record.js"), import("./finding.js")]);
    const findingOf = (file: InputFile) =>
      isOfHost(file)
        ? findings.hostFinding(records.readHostRecord(file.source))
        : findings.deviceFinding(records.readDeviceRecord(file.source));
    return {
      findings: files.map(findingOf),
      notes: [],
      // The log may hold errors that the program caught, with other figures.
      ignores: ({ category }) => category === "out-of-memory",
    };
  },
};
