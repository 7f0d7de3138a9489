/** Addresses to source lines, from `.debug_line` of DWARF 2 to 5. */
import { noting } from "../../util/errors.js";
import { type Elf, stringAt } from "../elf/elf.js";
import { type LineHeader, readLineHeader } from "./line-header.js";
import { type LineRow, runLineProgram, type Sequence } from "./line-program.js";
import { type DebugOptions, DebugSection, type DebugStrings, debugStrings } from "./sections.js";

export interface SourceLine {
  file?: string;
  /** Absent for code that the compiler gave no line. */
  line?: number;
  /** The mangled name of the function that the line is in, when that was inlined. Only NVIDIA's tables tell. */
  inlinedFunction?: string;
}

export class LineTable {
  /** Why a part of the table was not read. */
  readonly problems: string[] = [];
  readonly #sequences: Sequence[] = [];
  readonly #headers = new Map<number, LineHeader>();
  #strings: DebugStrings | undefined;

  /** Never throws for damage: it keeps the sequences that are whole. A file with no table gives an empty one. */
  constructor(elf: Elf, options?: DebugOptions) {
    noting(this.problems, () => {
      const data = new DebugSection(elf, ".debug_line", options);
      const strings = debugStrings(elf);
      this.#strings = strings;
      while (data.left > 0 && this.problems.length < 100) {
        const [start, end] = [data.position, data.startUnit()];
        noting(this.problems, () => {
          const header = readLineHeader(data, strings);
          this.#headers.set(start, header);
          for (const sequence of runLineProgram(data, header, end)) this.#sequences.push(sequence);
        });
        data.position = end;
      }
    });
  }

  /** A file by its number in the unit that starts at that offset. */
  file(unit: number, number: number): string | undefined {
    return this.#headers.get(unit)?.files[number];
  }

  /**
   * The line of an address, then each line that it was inlined at; empty when the table does not cover it.
   * In an unlinked file every section starts at 0, so give the index of the one that holds the code.
   */
  linesAt(address: bigint, section?: number): SourceLine[] {
    const sequence = this.#sequences.find(
      (each) =>
        address >= each.start &&
        address - each.start < each.size &&
        (section === undefined || each.section === undefined || each.section === section),
    );
    if (!sequence) return [];
    const offset = Number(address - sequence.start);
    const lines: SourceLine[] = [];
    let at = sequence.rows.findLastIndex((row) => row.offset <= offset);
    for (let row = sequence.rows[at]; row; row = sequence.rows[at]) {
      lines.push(this.#describe(row, sequence));
      // A call site comes before the code inlined at it, so a damaged chain cannot loop.
      at = row.callSite <= at ? row.callSite - 1 : -1;
    }
    return lines;
  }

  #describe(row: LineRow, { header }: Sequence): SourceLine {
    const names = row.callSite > 0 ? this.#strings?.general : undefined;
    return {
      file: header.files[row.file],
      line: row.line > 0 && Number.isSafeInteger(row.line) ? row.line : undefined,
      inlinedFunction: names && stringAt(names, header.namesBase + row.nameOffset),
    };
  }
}
