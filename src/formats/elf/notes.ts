import { type ByteSource, holds, sliceSource } from "../bytes.js";
import { type Elf, SectionType, SegmentType, stringAt } from "./elf.js";

export interface Note {
  /** Its owner: "GNU", "AMDGPU", "CORE". */
  name: string;
  type: number;
  description: ByteSource;
}

const NOTE_HEADER_BYTES = 12;

function* notesIn(area: ByteSource, alignment: number): Generator<Note> {
  const aligned = (offset: number) => Math.ceil(offset / alignment) * alignment;
  for (let at = 0; holds(area, at, NOTE_HEADER_BYTES); ) {
    const header = area.read(at, NOTE_HEADER_BYTES);
    const [nameSize, size] = [header.readUInt32LE(0), header.readUInt32LE(4)];
    const start = aligned(at + NOTE_HEADER_BYTES + nameSize);
    if (nameSize === 0 || !holds(area, start, size)) return;
    const name = stringAt(sliceSource(area, at + NOTE_HEADER_BYTES, nameSize), 0);
    yield { name, type: header.readUInt32LE(8), description: sliceSource(area, start, size) };
    at = aligned(start + size);
  }
}

/** The notes that are whole, from the note sections or, in a file with none, the note segments. */
export function readNotes(elf: Elf): Note[] {
  const sections = [...elf.sections()].filter((section) => section.type === SectionType.note);
  const segments = () => elf.segments().filter((segment) => segment.type === SegmentType.note);
  return (sections.length > 0 ? sections : segments()).flatMap(({ offset, size, alignment }) => {
    if (!holds(elf.source, offset, 0)) return [];
    const area = sliceSource(elf.source, offset, Math.min(size, elf.source.size - offset));
    return [...notesIn(area, alignment === 8 ? 8 : 4)];
  });
}
