import { DEFAULT_SETTINGS } from "../../run/settings.js";
import { messageOf } from "../../util/errors.js";
import type { Command } from "../arguments.js";
import { asTyped, EXIT_CHECK_FAILED, show, warn } from "../output.js";

interface DemoFlags {
  out: string;
  json?: boolean;
}

export function defineDemo(program: Command): void {
  program
    .command("demo")
    .description("crash a small kernel under `run`; with no NVIDIA GPU, explain a scene recorded from it")
    .option("--out <dir>", "where the scene goes", DEFAULT_SETTINGS.out)
    .option("--json", "print the report as JSON")
    .examples("demo")
    .action(demoAction);

  program.command("demo-program", { hidden: true }).action(async () => {
    try {
      (await import("../../vendors/nvidia/demo.js")).crashDemoKernel();
    } catch (error) {
      warn(`the CUDA driver: ${messageOf(error)}`);
      process.exitCode = EXIT_CHECK_FAILED;
    }
  });
}

async function demoAction(options: DemoFlags): Promise<void> {
  const { demo } = await import("../../run/demo.js");
  const { renderSceneFooter, renderTerminal } = await import("../../render/terminal/report.js");
  const { folder, bytes, report } = await demo({ out: options.out, onMessage: warn });
  show(report, options, (shown, style) => {
    const footer = renderSceneFooter({ folder: asTyped(folder), bytes, finding: shown.findings[0] }, style);
    return `\n${renderTerminal(shown, style)}\n${footer}`;
  });
}
