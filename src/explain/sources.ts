/** Puts source text beside a finding's frames: from the scene's own copies, or else from this machine's disk. */

import { realpathSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { posix, resolve } from "node:path";
import { memoize } from "es-toolkit/function";
import { type ByteSource, fileSource, readAll } from "../formats/bytes.js";
import { decodeText } from "../formats/text/encoding.js";
import type { Frame } from "../model/common.js";
import { framesOf, userFrame } from "../model/frames.js";
import type { Finding } from "../model/report.js";
import { filesWithRole, type Scene } from "../scene/open.js";
import { orElse } from "../util/errors.js";

const SOURCE_NAME = /\.(?:py|cuh?|hip|cl|cce|asc|[ch](?:c|h|pp|xx|\+\+)?|inl|inc|ipp|tcc|f90|cuf|jl|rs|ptx|ll|mlir)$/i;
// PyTorch writes these as the program runs, and names each by a hash of its text.
const GENERATED_SOURCE = /\/torchinductor_[^/]*\//;
const MAX_SOURCE_BYTES = 2 << 20;
const MAX_SOURCE_FILES = 32;
const MAX_LINE_LENGTH = 400;
const EXCERPT = { before: 8, after: 4 };

export interface SourceOptions {
  /** The scene that the findings came from. */
  scene?: Scene;
  localSources: boolean;
  /** For loose cores and logs, when they were written. A file that has changed since is not read. */
  recorded?: Date;
}

/** Fills in `source` and `excerpt`, in place. Returns notes for the report. */
export function addSources(findings: Finding[], options: SourceOptions): string[] {
  const notes = new Set<string>();
  const saved = memoize((file: string) => savedLines(file, options.scene));
  const local = memoize((file: string) => localLines(file, options, notes));
  for (const finding of findings) {
    const focus = [finding.stack?.[0], userFrame(finding.stack), userFrame(finding.process?.stack)];
    for (const frame of framesOf(finding)) {
      if (!frame.file || !frame.line) continue;
      const copy = saved(frame.file);
      const lines = copy ?? local(frame.file);
      if (!lines || !matchesFrame(frame, lines, copy !== undefined)) continue;
      quote(frame, frame.line, lines, focus.includes(frame));
      if (!copy) notes.add("Source lines come from this machine's disk, not from the evidence.");
    }
  }
  return [...notes];
}

/** The absolute paths of the source files that a scene should keep: those named by the frames, unless edited since. */
export function sourceFilesOf(finding: Finding, run: { cwd: string; started: Date }): string[] {
  const named = framesOf(finding).flatMap(({ file }) => (file ? resolve(run.cwd, file) : []));
  const isCurrent = (path: string): boolean => {
    const changed = sourceChangedAt(path);
    return changed !== undefined && (changed <= run.started || GENERATED_SOURCE.test(path));
  };
  return [...new Set(named)].filter(isCurrent).slice(0, MAX_SOURCE_FILES);
}

function linesOf(source: ByteSource): string[] | undefined {
  if (source.size > MAX_SOURCE_BYTES) return undefined;
  const text = decodeText(readAll(source));
  return text.includes("\0") ? undefined : text.trimEnd().split(/\r\n?|\n/);
}

function savedLines(file: string, scene: Scene | undefined): string[] | undefined {
  if (!scene) return undefined;
  const absolute = (path: string): string => posix.resolve("/", scene.manifest.cwd ?? "", path);
  const copy = filesWithRole(scene, "source").find(({ origin }) => origin && absolute(origin) === absolute(file));
  return copy && linesOf(copy.source);
}

/** Evidence may come from anyone and name any path, so only a small file with a source file's name is ever read. */
function sourceChangedAt(path: string): Date | undefined {
  return orElse(undefined, () => {
    if (/^[\\/]{2}/.test(path) || !SOURCE_NAME.test(path) || !SOURCE_NAME.test(realpathSync(path))) return undefined;
    const stats = statSync(path);
    return stats.isFile() && stats.size <= MAX_SOURCE_BYTES ? stats.mtime : undefined;
  });
}

function localLines(
  file: string,
  { scene, localSources, recorded }: SourceOptions,
  notes: Set<string>,
): string[] | undefined {
  // The same path on another machine is another file.
  if (!localSources || (scene && scene.manifest.process.host !== hostname())) return undefined;
  const path = resolve(scene?.manifest.cwd ?? "", file);
  const changed = sourceChangedAt(path);
  if (!changed) return undefined;
  if (!(changed <= (scene ? new Date(scene.manifest.created) : (recorded ?? changed)))) {
    notes.add(`\`${file}\` has changed since the fault, so its lines are not shown.`);
    return undefined;
  }
  return orElse(undefined, () => linesOf(fileSource(path)));
}

/** A file that only shares a path with the frame must also hold its text, or name its function before that line. */
function matchesFrame({ line = 0, source, function: name }: Frame, lines: string[], isCopy: boolean): boolean {
  const text = lines[line - 1]?.trim();
  if (!text) return false;
  if (source !== undefined) return text === source.trim();
  if (isCopy) return true;
  const identifier = name && /([A-Za-z_]\w*)\s*(?:[<(]|$)/.exec(name)?.[1];
  return !!identifier && lines.slice(0, line).some((earlier) => earlier.split(/\W+/).includes(identifier));
}

function quote(frame: Frame, line: number, lines: string[], withExcerpt: boolean): void {
  const cut = (text = ""): string => (text.length > MAX_LINE_LENGTH ? `${text.slice(0, MAX_LINE_LENGTH)}…` : text);
  frame.source = cut(lines[line - 1]?.trim());
  if (!withExcerpt) return;
  const firstLine = Math.max(1, line - EXCERPT.before);
  frame.excerpt = { firstLine, lines: lines.slice(firstLine - 1, line + EXCERPT.after).map((text) => cut(text)) };
}
