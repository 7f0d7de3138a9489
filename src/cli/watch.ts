/** The terminal's side of `run`: prints each scene as it is saved, and ends as the program did. */
import { closeSync } from "node:fs";
import { isatty } from "node:tty";
import { resultLine } from "../inputs/result-line.js";
import type { Exit } from "../model/manifest.js";
import { renderSceneFooter, renderTerminal } from "../render/terminal/report.js";
import { paint } from "../render/terminal/style.js";
import { type RunOptions, run } from "../run/run.js";
import type { SavedScene } from "../run/scenes.js";
import { messageOf } from "../util/errors.js";
import { BackgroundSender } from "./otlp-option.js";
import { asTyped, styleOf, warn } from "./output.js";
import { dieOf } from "./signals.js";

/** Many ranks with one bug get one report. */
function scenePrinter(): (scene: SavedScene) => void {
  const shown = new Set<string>();
  return ({ folder, bytes, report, shownByProgram }) => {
    if (shownByProgram) return warn(`scene saved in ${asTyped(folder)}`);
    const [finding] = report.findings;
    if (finding && shown.has(finding.signature)) return warn(`the same fault again; scene saved in ${asTyped(folder)}`);
    if (finding) shown.add(finding.signature);
    const style = styleOf(process.stderr);
    const footer = renderSceneFooter({ folder: asTyped(folder), bytes, finding }, style);
    const result = paint(resultLine(finding, asTyped(folder)), "dim", style);
    process.stderr.write(`\n${renderTerminal(report, style)}\n${footer}${result && `\n${result}\n`}`);
  };
}

async function endAs({ code = 1, signal }: Exit): Promise<never> {
  await new Promise((resolve) => process.stderr.write("", resolve));
  // Node.js would set a terminal's modes back as it exits, under a pager or the shell that is using it by now.
  for (const descriptor of [0, 1, 2].filter(isatty)) closeSync(descriptor);
  return signal ? dieOf(signal as NodeJS.Signals) : process.exit(code);
}

export async function watchAndEnd(
  command: string[],
  { otlp, ...options }: RunOptions & { otlp?: URL },
): Promise<never> {
  // Ending here would hide the program's status.
  process.on("uncaughtException", (error) => warn(`internal error: ${messageOf(error)}`));
  const print = scenePrinter();
  const sender = otlp && new BackgroundSender(otlp);
  const onScene = (scene: SavedScene) => {
    print(scene);
    sender?.send(scene.report.findings.slice(0, 1));
  };
  const { exit } = await run(command, { ...options, standIn: true, onScene, onMessage: warn });
  await sender?.finish();
  return endAs(exit);
}
