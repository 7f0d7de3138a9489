import { writeFileSync } from "node:fs";
import { Option } from "commander";
import type { Project } from "../../model/bundle.js";
import { ShareLevel } from "../../model/common.js";
import type { Report } from "../../model/report.js";
import type { Command } from "../arguments.js";
import { otlpOption, sendFindings } from "../otlp-option.js";
import { show, warn } from "../output.js";
import { checkOutputFile } from "../output-file.js";
import { withProgress } from "../progress.js";
import { projectOption } from "./bundle.js";

interface ExplainFlags {
  json?: boolean;
  markdown?: boolean;
  html?: string;
  for?: Project;
  share?: ShareLevel;
  localSources?: boolean;
  otlp?: URL;
}

export function defineExplain(program: Command): void {
  program
    .command("explain")
    .description("explain scenes, bundles, cores, dumps, logs, or folders of them")
    .argument("<path...>", "what to explain; - reads a log from stdin")
    .option("--json", "print the report as JSON")
    .addOption(new Option("--markdown", "print the body of an issue, with secrets removed").conflicts("json"))
    .option("--html <file>", "also write the report as one self-contained page")
    .addOption(projectOption().implies({ markdown: true }).conflicts("json"))
    .addOption(new Option("--share <level>", "show only what a bundle of that level holds").choices(ShareLevel.options))
    .option("--local-sources", "read missing source lines from this disk, even with --markdown or --share")
    .option("--no-local-sources", "never read source lines from this disk")
    .addOption(otlpOption())
    .examples(
      "explain job.log",
      "explain faultscene/ --json",
      "explain SCENE --html report.html",
      "explain SCENE --markdown --share symbols --for pytorch",
    )
    .action(explainAction);
}

async function explainAction(paths: string[], options: ExplainFlags): Promise<void> {
  if (options.html !== undefined) checkOutputFile(options.html, "page");
  // Markdown is made to be posted, so it never holds secrets or, unasked, lines from this disk.
  const share = options.share ?? (options.markdown ? "data" : undefined);
  const localSources = options.localSources ?? share === undefined;
  const { explain } = await import("../../explain/explain.js");
  const whole = await withProgress((onProgress) => explain(paths, { localSources, onProgress }));
  const report = share ? await (await import("../../bundle/bundle.js")).redactReport(whole, share) : whole;
  if (options.html !== undefined) {
    writeFileSync(options.html, (await import("../../render/html/report.js")).renderHtml(report));
  }
  if (options.markdown) process.stdout.write(await issueBody(report, whole, options.for));
  else show(report, options, (await import("../../render/terminal/report.js")).renderTerminal);
  if (options.html !== undefined) warn(`page saved in ${options.html}`);
  if (options.otlp) await sendFindings(options.otlp, report.findings);
}

async function issueBody(report: Report, whole: Report, project: Project | undefined): Promise<string> {
  const { renderMarkdown } = await import("../../render/markdown/report.js");
  const { projectOf } = await import("../../render/markdown/projects.js");
  return renderMarkdown(report, { project: project ?? projectOf(whole.findings[0]) });
}
