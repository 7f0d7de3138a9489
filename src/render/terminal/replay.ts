import { briefKernelName } from "../../model/kernel.js";
import type { FaultSketch, Replay } from "../../model/replay.js";
import { joined } from "../../util/words.js";
import { CATEGORY_NAMES, describeFrame, dim3 } from "../../wording/phrases.js";
import { firstOf, headline, labelled, paint, paragraphs, type Row, type TerminalStyle } from "./style.js";

const MAX_OUTPUT_LINES = 12;

function describe({ category, summary, frame, block, thread }: FaultSketch): string {
  const where = joined([
    frame && describeFrame(frame),
    block && `block ${dim3(block)}`,
    thread && `thread ${dim3(thread)}`,
  ]);
  return where && category ? `${CATEGORY_NAMES[category]}: ${where}` : summary;
}

function verdict({ kernel, reproduced, replayed, changes }: Replay, style: TerminalStyle): string[] {
  const name = `\`${briefKernelName(kernel)}\``;
  const changed = changes.length > 0 ? ` with ${changes.join(" and ")}` : "";
  if (reproduced) {
    return headline(
      "reproduced",
      "red",
      `${name} ${replayed?.category === "hang" ? "hung" : "faulted"} again${changed}`,
      style,
    );
  }
  if (replayed) return headline("not reproduced", "yellow", `${name} failed in another way${changed}`, style);
  return headline("not reproduced", "green", `${name} ran clean${changed}`, style);
}

export function renderReplay(replay: Replay, style: TerminalStyle): string {
  const { recorded, replayed, addresses, output, notes } = replay;
  const rows: Row[] = [
    { label: "recorded", text: describe(recorded) },
    { label: "replayed", text: replayed ? describe(replayed) : "no fault" },
    { label: "buffers", text: addresses === "original" ? "at their old addresses" : "moved" },
  ];
  const printed = firstOf(
    output?.split("\n") ?? [],
    MAX_OUTPUT_LINES,
    (more) => `… ${more} more lines, which --json has`,
  );
  return paragraphs([
    verdict(replay, style),
    labelled(rows, style),
    printed.map((line) => `  ${paint(line, "dim", style)}`),
    notes.flatMap((note) => headline("note", "cyan", note, style)),
  ]);
}
