/** A comparison in words, and in the terminal. */
import { agrees, type Comparison, figureLines, type TensorComparison } from "../../model/comparison.js";
import { plural } from "../../util/units.js";
import { describeShape } from "../../wording/phrases.js";
import { around, describeError, divergenceRows, jumpingTensors } from "./divergence.js";
import { aligned, firstOf, headline, labelled, paint, paragraphs, type Row, type TerminalStyle } from "./style.js";

const MAX_DETAILED = 5;
const MAX_LISTED = 20;

export function describeTypes({ a, b }: TensorComparison): string {
  const [left, right] = [describeShape(a), describeShape(b)];
  return left === right ? left : `${left} against ${right}`;
}

export function describeVerdict({ verdict, figures }: TensorComparison): string {
  return {
    identical: "identical",
    close: "within tolerance",
    different: `${figures?.mismatched} of ${plural(figures?.compared ?? 0, "element")} outside tolerance`,
    "shapes-differ": `the shapes differ${figures?.mismatched === 0 ? ", though the values agree in order" : ""}`,
    partial: `only ${plural(figures?.compared ?? 0, "element")} saved on both sides, all within tolerance`,
    unreadable: "faultscene cannot read this dtype, and the two sides are not stored alike, byte for byte",
  }[verdict];
}

/** The whole result in a sentence. */
export function describeComparison({ tensors, onlyInA, onlyInB, agree, divergence, filesLeftOut }: Comparison): string {
  const [first] = tensors;
  const wrong = tensors.filter((tensor) => !agrees(tensor)).length;
  const unmatched = onlyInA.length + onlyInB.length;
  const identical = tensors.every(({ verdict }) => verdict === "identical");
  const several =
    wrong > 0
      ? `${wrong} of ${tensors.length} tensors`
      : `all ${tensors.length} tensors are ${identical ? "identical" : "within tolerance"}`;
  const [jump] = divergence?.jumps ?? [];
  const lead = jump
    ? `the error jumps at \`${jump.name}\`; ${several} differ`
    : `${several}, with no jump in the error`;
  const main = first && tensors.length === 1 ? describeVerdict(first) : divergence ? lead : several;
  if (unmatched > 0) return `${main}; ${plural(unmatched, "tensor is", "tensors are")} on one side only`;
  if (agree && filesLeftOut) return `${main}, but ${plural(filesLeftOut.length, "file was", "files were")} not read`;
  return wrong === 0 && !agree ? `${main}, but not all could be read` : main;
}

export function detailsOf(tensor: TensorComparison): Row[] {
  const { pattern } = tensor;
  const explanation: Row[] = pattern ? [{ label: "pattern", text: pattern.text, prose: true, tone: "bold" }] : [];
  if (pattern && !agrees(tensor)) explanation.push({ label: "suspect", text: pattern.hint, prose: true });
  return [...explanation, ...figureLines(tensor).map(({ label, value }) => ({ label, text: value }))];
}

function detailBlock(tensor: TensorComparison, style: TerminalStyle, alone: boolean): string[] {
  const title = `${tensor.name}  ${describeTypes(tensor)}${alone ? "" : `: ${describeVerdict(tensor)}`}`;
  return [`  ${paint(title, "bold", style)}`, ...labelled(detailsOf(tensor), style, "    ")];
}

export function renderComparison(comparison: Comparison, style: TerminalStyle): string {
  const { tensors, agree, onlyInA, onlyInB, notes } = comparison;
  const alone = tensors.length === 1;
  const wrong = tensors.filter((tensor) => !agrees(tensor));
  const jumps = jumpingTensors(comparison);
  const detailed = alone ? tensors : jumps[0] ? [jumps[0]] : wrong.slice(0, MAX_DETAILED);
  const rest = jumps[0] ? around(tensors, jumps[0]) : [...wrong, ...tensors.filter(agrees)].slice(detailed.length);
  const listed = rest.map((tensor) => [
    ...(jumps[0] ? [tensor === jumps[0] ? ">" : ""] : []),
    tensor.name,
    describeTypes(tensor),
    jumps[0] ? describeError(tensor) : describeVerdict(tensor),
    tensor.pattern?.kind ?? "",
  ]);
  if (jumps[0] && rest.length < tensors.length)
    listed.push(["", `… ${tensors.length - rest.length} more; --json lists all`]);
  const names = (all: string[]) => firstOf(all, MAX_LISTED, (more) => `and ${more} more`).join(", ");
  const sides: Row[] = [
    { label: "A", text: comparison.a },
    { label: "B", text: `${comparison.b} (the reference)` },
    { label: "only in A", text: names(onlyInA), prose: true },
    { label: "only in B", text: names(onlyInB), prose: true },
  ];
  return paragraphs([
    headline(agree ? "agree" : "differ", agree ? "green" : "red", describeComparison(comparison), style),
    labelled(
      sides.filter(({ text }) => text),
      style,
    ),
    labelled(divergenceRows(comparison), style),
    ...detailed.map((tensor) => detailBlock(tensor, style, alone)),
    aligned(
      firstOf(listed, MAX_LISTED, (more) => [`… ${more} more; --json lists all`]),
      style,
    ),
    notes.flatMap((note) => headline("note", "yellow", note, style)),
  ]);
}
