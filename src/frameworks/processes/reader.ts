import type { Explanation, Reader, ReaderInputs } from "../../platform/reader.js";
import { InputError, noting } from "../../util/errors.js";
import { isStacksFile, readStacksFile } from "./stacks/file.js";

/** Each scene holds one host's part of a stuck job, so the findings come from `join`. */
async function join(all: ReaderInputs[]): Promise<Explanation> {
  const notes: string[] = [];
  const parts = all.flatMap(({ scene, files, logs }) =>
    files.flatMap((input) => {
      const file = noting(notes, () => readStacksFile(input));
      return file ? { file, scene, logs } : [];
    }),
  );
  if (parts.length === 0 && notes[0]) throw new InputError(notes[0]);
  const [{ crashFinding }, { stuckFindings }] = await Promise.all([
    import("./crash/finding.js"),
    import("./stuck/join.js"),
  ]);
  const stuck = stuckFindings(parts.filter(({ file }) => !file.crash));
  const crashes = parts.flatMap(({ file, scene, logs }) => {
    const finding = crashFinding(file, logs);
    return finding ? { ...finding, scene: scene?.folder } : [];
  });
  return { findings: [...crashes, ...stuck.findings], notes: [...notes, ...stuck.notes] };
}

export const stacksReader: Reader = {
  recognises: isStacksFile,
  explain: async () => ({ findings: [], notes: [] }),
  join,
};
