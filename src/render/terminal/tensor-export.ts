import { basename } from "node:path";
import type { TensorExport } from "../../model/tensor.js";
import { plural } from "../../util/units.js";
import { describeShape } from "../../wording/phrases.js";
import { aligned, firstOf, headline, paragraphs, type TerminalStyle } from "./style.js";

const MAX_LISTED = 40;

export function renderTensorExport({ folder, tensors, notes }: TensorExport, style: TerminalStyle): string {
  const rows = tensors.map((tensor) => [basename(tensor.file), describeShape(tensor), tensor.summary.text]);
  const widened = [...new Set(tensors.filter(({ dtype, fileDtype }) => dtype !== fileDtype).map(({ dtype }) => dtype))];
  const widening = `NumPy lacks ${widened.join(" and ")}, so those files hold the same values as float32. \`--format safetensors\` keeps the dtype.`;
  return paragraphs([
    headline("saved", "green", `${plural(tensors.length, "tensor")} in ${folder}`, style),
    aligned(
      firstOf(rows, MAX_LISTED, (more) => [`… ${more} more`]),
      style,
    ),
    [...(widened.length > 0 ? [widening] : []), ...notes].flatMap((note) => headline("note", "yellow", note, style)),
  ]);
}
