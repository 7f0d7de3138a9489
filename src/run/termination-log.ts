/** Kubernetes' termination log, whose text `kubectl describe pod` shows after the container has gone. */
import { existsSync, writeFileSync } from "node:fs";
import { tryReadText } from "../host/files.js";
import { userFrame } from "../model/frames.js";
import type { Finding } from "../model/report.js";
import { joined } from "../util/words.js";
import { describeFrame } from "../wording/phrases.js";
import { clip, oneLine } from "../wording/safe-text.js";

/** The kubelet mounts it in every container. */
const KUBERNETES_PATH = "/dev/termination-log";
/** The kubelet keeps the last 4096 bytes, and the program may have a message too. */
const MAX_LINE_LENGTH = 300;

function messageFor(finding: Finding, folder: string | undefined): string {
  const [inKernel, onHost] = [userFrame(finding.stack), userFrame(finding.process?.stack)];
  const lines = [
    `faultscene: ${finding.category}: ${finding.summary}`,
    inKernel && `at ${describeFrame(inKernel)}`,
    onHost && `from ${describeFrame(onHost)}`,
    finding.cause && `because ${finding.cause.text}`,
    joined([`signature ${finding.signature}`, folder && `scene ${folder}`]),
  ];
  return lines.map((line) => (line ? `${clip(oneLine(line), MAX_LINE_LENGTH)}\n` : "")).join("");
}

/** Holds the first fault of a run, after whatever the program has written there. */
export class TerminationLog {
  #written?: { folder: string | undefined; text: string };
  #hasFailed = false;

  constructor(readonly path = existsSync(KUBERNETES_PATH) ? KUBERNETES_PATH : undefined) {}

  /** A later finding of the same scene replaces the earlier one. Throws only at the first failure. */
  write(finding: Finding, folder: string | undefined): void {
    if (!this.path || (this.#written && this.#written.folder !== folder)) return;
    const text = messageFor(finding, folder);
    const programs = (tryReadText(this.path) ?? "").replace(this.#written?.text ?? "", "");
    this.#written = { folder, text };
    try {
      // In place, since the file is a mount point.
      writeFileSync(this.path, programs.replace(/[^\n]$/, "$&\n") + text);
    } catch (error) {
      if (this.#hasFailed) return;
      this.#hasFailed = true;
      throw error;
    }
  }
}
