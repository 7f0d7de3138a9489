/** The state machine of DWARF's line programs (DWARF 5, section 6.2), with NVIDIA's two opcodes for inlined calls. */
import type { LineHeader } from "./line-header.js";
import type { DebugSection } from "./sections.js";

export interface LineRow {
  /** From the start of its sequence. */
  offset: number;
  file: number;
  line: number;
  /** The 1-based number, in this sequence, of the row that this code was inlined at; 0 for none. */
  callSite: number;
  /** The inlined function's name, from the unit's base in `.debug_str`. */
  nameOffset: number;
}

/** The rows of one run of code. */
export interface Sequence {
  start: bigint;
  size: number;
  /** In an unlinked file, the section that holds the code. */
  section?: number;
  rows: LineRow[];
  header: LineHeader;
}

const Standard = {
  extended: 0,
  copy: 1,
  advancePc: 2,
  advanceLine: 3,
  setFile: 4,
  constAddPc: 8,
  fixedAdvancePc: 9,
} as const;
const Extended = { endSequence: 1, setAddress: 2, inlinedCall: 0x90, functionName: 0x91 } as const;

class LineMachine {
  readonly row: LineRow = { offset: 0, file: 1, line: 1, callSite: 0, nameOffset: 0 };
  readonly sequence: Sequence;
  ended = false;

  constructor(
    readonly data: DebugSection,
    readonly header: LineHeader,
  ) {
    this.sequence = { start: 0n, size: 0, rows: [], header };
  }

  step(): void {
    const { data, header, row } = this;
    const opcode = data.u8();
    if (opcode >= header.opcodeBase) {
      this.#advanceAs(opcode);
      row.line += header.lineBase + ((opcode - header.opcodeBase) % header.lineRange);
      this.sequence.rows.push({ ...row });
    } else if (opcode === Standard.extended) this.#extended();
    else if (opcode === Standard.copy) this.sequence.rows.push({ ...row });
    else if (opcode === Standard.advancePc) row.offset += data.uleb() * header.instructionBytes;
    else if (opcode === Standard.advanceLine) row.line += data.sleb();
    else if (opcode === Standard.setFile) row.file = data.uleb();
    else if (opcode === Standard.constAddPc) this.#advanceAs(255);
    else if (opcode === Standard.fixedAdvancePc) row.offset += data.u16();
    else for (let count = header.operandCounts[opcode - 1] ?? 0; count > 0; count--) data.uleb();
  }

  #advanceAs(specialOpcode: number): void {
    const { opcodeBase, lineRange, instructionBytes } = this.header;
    this.row.offset += Math.floor((specialOpcode - opcodeBase) / lineRange) * instructionBytes;
  }

  #extended(): void {
    const { data, row } = this;
    const length = data.uleb();
    if (length === 0) return;
    const end = data.position + length;
    const opcode = data.u8();
    if (opcode === Extended.endSequence) {
      this.sequence.size = row.offset;
      this.ended = true;
    }
    if (opcode === Extended.setAddress) this.#setAddress(length - 1);
    if (opcode === Extended.inlinedCall) row.callSite = data.uleb();
    if (opcode === Extended.inlinedCall || opcode === Extended.functionName) row.nameOffset = data.uleb();
    data.skip(end - data.position);
  }

  #setAddress(size: number): void {
    const { value, section } = this.data.place(size);
    if (this.sequence.rows.length === 0) Object.assign(this.sequence, { start: value, section });
    this.row.offset = Number(value - this.sequence.start);
  }
}

/** Runs the program from where `data` stands to `end`. */
export function* runLineProgram(data: DebugSection, header: LineHeader, end: number): Generator<Sequence> {
  while (data.position < end) {
    const machine = new LineMachine(data, header);
    while (data.position < end && !machine.ended) machine.step();
    if (machine.ended) yield machine.sequence;
  }
}
