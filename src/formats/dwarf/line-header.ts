import { type FormContext, readForm } from "./forms.js";
import type { DebugSection, DebugStrings } from "./sections.js";

export interface LineHeader {
  instructionBytes: number;
  lineBase: number;
  lineRange: number;
  opcodeBase: number;
  /** How many operands each standard opcode takes, from opcode 1. */
  operandCounts: Buffer;
  /** Paths, by the number that the program uses. */
  files: (string | undefined)[];
  /** NVIDIA's: where this unit's names of inlined functions start in `.debug_str`. */
  namesBase: number;
}

interface FileEntry {
  path: string;
  folder: number;
}

const Content = { path: 1, folder: 2 } as const;

function joined(folder: string | undefined, path: string): string {
  return !folder || /^([/\\]|[A-Za-z]:)/.test(path) ? path : `${folder.replace(/\/$/, "")}/${path}`;
}

function filesBefore5(data: DebugSection): LineHeader["files"] {
  const folders = [""];
  for (let folder = data.string(); folder; folder = data.string()) folders.push(folder);
  const files: LineHeader["files"] = [undefined];
  for (let path = data.string(); path; path = data.string()) {
    const [folder] = [data.uleb(), data.uleb(), data.uleb()];
    files.push(joined(folders[folder], path));
  }
  return files;
}

function entriesOf5(data: DebugSection, unit: FormContext): FileEntry[] {
  const layout = Array.from({ length: data.u8() }, () => ({ content: data.uleb(), form: data.uleb() }));
  const entries: FileEntry[] = [];
  for (let count = data.uleb(); count > 0; count--) {
    const start = data.position;
    const entry = { path: "", folder: 0 };
    for (const { content, form } of layout) {
      const value = readForm(data, form, unit);
      if (content === Content.path && typeof value === "string") entry.path = value;
      if (content === Content.folder && typeof value === "number") entry.folder = value;
    }
    if (data.position === start) throw data.damaged("a file entry is empty");
    entries.push(entry);
  }
  return entries;
}

function filesOf5(data: DebugSection, unit: FormContext): LineHeader["files"] {
  const folders = entriesOf5(data, unit).map(({ path }, at, all) => (at > 0 ? joined(all[0]?.path, path) : path));
  return entriesOf5(data, unit).map(({ path, folder }) => joined(folders[folder], path));
}

/** Reads from just after a unit's length, and leaves `data` at the start of its program. */
export function readLineHeader(data: DebugSection, strings: DebugStrings): LineHeader {
  const version = data.u16();
  if (version < 2 || version > 5) throw data.damaged(`line table version ${version} is not known`);
  const addressSize = version === 5 ? data.u16() & 0xff : 8;
  const programStart = data.size(data.offsetSize) + data.position;
  const instructionBytes = data.u8();
  data.skip(version >= 4 ? 2 : 1);
  const [lineBase, lineRange, opcodeBase] = [(data.u8() << 24) >> 24, data.u8(), data.u8()];
  if (lineRange === 0) throw data.damaged("the line range is 0");
  const operandCounts = data.take(opcodeBase - 1);
  const files = version === 5 ? filesOf5(data, { version, addressSize, unitStart: 0, strings }) : filesBefore5(data);
  const namesBase = programStart - data.position === 4 ? Number(data.place(4).value) : 0;
  data.skip(programStart - data.position);
  return { instructionBytes, lineBase, lineRange, opcodeBase, operandCounts, files, namesBase };
}
