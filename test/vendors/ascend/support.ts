import { join } from "node:path";
import { explain } from "../../../src/explain/explain.js";
import { fileSource, headOf } from "../../../src/formats/bytes.js";
import type { Finding } from "../../../src/model/report.js";
import { reader } from "../../../src/vendors/ascend/reader.js";
import { scratch } from "../../support/cli.js";
import { writeFile } from "../../support/files.js";

export const factOf = (finding: Finding | undefined, label: string) =>
  finding?.facts?.find((fact) => fact.label === label)?.value;
export const tableOf = (finding: Finding | undefined, title: string) =>
  finding?.tables?.find((table) => table.title.startsWith(title))?.rows;

export function explainText(text: string | string[]) {
  return explain([writeFile(join(scratch(), "job.log"), Array.isArray(text) ? text.join("\n") : text)]);
}

export async function tensorsOf(...paths: string[]) {
  const inputs = paths.map((name) => ({ name, source: fileSource(name), head: headOf(fileSource(name), 4096) }));
  const [files, logs] = [true, false].map((wanted) => inputs.filter((file) => reader.recognises(file) === wanted));
  const { tensors, notes } = await reader.tensors!({ files: files!, logs: logs!, logFindings: [] });
  return {
    notes,
    tensors: Object.fromEntries(
      tensors.map((tensor) => [tensor.name, { ...tensor, bytes: headOf(tensor.data, tensor.data.size) }]),
    ),
  };
}
