/** The stacks of a live Python, read from its memory. It needs no GIL, and runs nothing in the process. */
import type { Frame } from "../../../model/common.js";
import { orElse } from "../../../util/errors.js";
import { baseName } from "../../../util/paths.js";
import { type Mapping, type Memory, wordIn } from "./memory.js";
import { LAYOUTS, type Layout, LISTED_AT, NEXT_THREAD, OBJECT } from "./python-layout.js";
import { lineAt } from "./python-lines.js";
import { exportedAt, PYTHON_BINARY } from "./symbols.js";

export interface Runtime {
  address: number;
  codeType: number;
  layout: Layout;
}

export interface LiveFrame {
  address: number;
  code: number;
  offset: number;
  frame: Frame;
}

const MAX_FRAMES = 256;
const MAX_THREADS = 4096;
const MAX_TEXT = 4096;
const ATTEMPTS = 3;
/** Of the kernel's id for a thread, in glibc's `struct pthread`. */
const THREAD_ID = process.arch === "x64" ? 720 : 208;

/** `undefined` if the process is no Python, and a reason if it is one that cannot be read. */
export function findRuntime(memory: Memory, mappings: Mapping[]): Runtime | string | undefined {
  const binaries = mappings.filter(({ path, offset }) => offset === 0 && PYTHON_BINARY.test(baseName(path)));
  for (const binary of binaries) {
    const symbol = (name: string) => exportedAt(mappings, binary, name);
    const [address, codeType, version] = ["_PyRuntime", "PyCode_Type", "Py_Version"].map(symbol);
    if (!address || !codeType) continue;
    const minor = version ? memory.bytes(version, 4).readUInt8(2) : symbol("Py_NewRef") && 10;
    const isPlain = !symbol("_Py_DecRefShared") && !symbol("_Py_NegativeRefcount");
    const layout = isPlain && LAYOUTS.find((each) => each.minor === minor);
    return layout ? { address, codeType, layout } : "only Python 3.10 to 3.14, with the GIL, has its stacks read";
  }
  return undefined;
}

/** For one look at the process: a code object's address may soon be another's. */
export class PythonReader {
  readonly #codes = new Map<number, { function: string; file: string; firstLine: number; lines: Buffer }>();
  readonly layout: Layout;

  constructor(
    readonly memory: Memory,
    private readonly runtime: Runtime,
  ) {
    this.layout = runtime.layout;
  }

  /** By the kernel's id of each thread that runs Python. One whose frames change as they are read has none. */
  stacks(): Map<number, LiveFrame[]> {
    const stacks = new Map<number, LiveFrame[]>();
    for (const state of orElse([], () => this.#threadStates())) {
      for (let attempt = 0, isRead = false; !isRead && attempt < ATTEMPTS; attempt++) {
        isRead = orElse(false, () => {
          const id = this.memory
            .bytes(this.memory.word(state + this.layout.thread.pthread) + THREAD_ID, 4)
            .readInt32LE();
          const frames = this.#framesOf(state);
          if (frames.length > 0) stacks.set(id, frames);
          return true;
        });
      }
    }
    return stacks;
  }

  text(address: number): string {
    const { ascii, compact } = this.layout.data;
    const head = this.memory.bytes(address, ascii);
    const state = head.readUInt8(OBJECT.stringState);
    const [width, isCompact, isAscii] = [(state >> 2) & 7, state & 32, state & 64];
    if (!isCompact || ![1, 2, 4].includes(width)) return "";
    const length = Math.min(wordIn(head, OBJECT.size), MAX_TEXT);
    const bytes = this.memory.bytes(address + (isAscii ? ascii : compact), length * width);
    if (width < 4) return bytes.toString(width === 1 ? "latin1" : "utf16le");
    return String.fromCodePoint(...Array.from({ length }, (_, at) => bytes.readUInt32LE(4 * at)));
  }

  #threadStates(): number[] {
    const { memory } = this;
    const listed = (at: number) => memory.word(this.runtime.address + at);
    const { interpreters, next, threads } = this.layout.lists ?? {
      interpreters: listed(LISTED_AT.interpreters),
      next: listed(LISTED_AT.next),
      threads: listed(LISTED_AT.threads),
    };
    const chain = (first: number, link: number): number[] => {
      const all = new Set<number>();
      for (let at = first; at && !all.has(at) && all.size < MAX_THREADS; at = memory.word(at + link)) all.add(at);
      return [...all];
    };
    return chain(listed(interpreters), next).flatMap((one) => chain(memory.word(one + threads), NEXT_THREAD));
  }

  #framesOf(state: number): LiveFrame[] {
    const { thread, frame: at, code: inCode, minor } = this.layout;
    let address = this.memory.word(state + thread.frame);
    if (address && thread.cframe !== undefined) address = this.memory.word(address + thread.cframe);
    const frames: LiveFrame[] = [];
    for (let depth = 0; address && depth < MAX_FRAMES; depth++) {
      const head = this.memory.bytes(address, Math.max(at.instruction + 8, (at.owner ?? 0) + 1));
      if (at.owner === undefined || head.readUInt8(at.owner) < 3) {
        const code = untagged(wordIn(head, at.code));
        const { bytecode } = inCode;
        const offset = bytecode ? wordIn(head, at.instruction) - code - bytecode : 2 * head.readInt32LE(at.instruction);
        const { lines, firstLine, ...names } = this.#codeAt(code);
        // Since 3.13 a class's `__init__` is called through a frame that no traceback shows.
        const isShim = names.file === "__init__";
        if (!isShim)
          frames.push({ address, code, offset, frame: { ...names, line: lineAt(minor, lines, offset, firstLine) } });
      }
      address = wordIn(head, at.previous);
    }
    return frames;
  }

  #codeAt(address: number) {
    const known = this.#codes.get(address);
    if (known) return known;
    const at = this.layout.code;
    const head = this.memory.bytes(address, at.lines + 8);
    if (wordIn(head, OBJECT.type) !== this.runtime.codeType) throw new Error("a stale frame");
    const table = wordIn(head, at.lines);
    const code = {
      function: this.text(wordIn(head, at.name)),
      file: this.text(wordIn(head, at.file)),
      firstLine: head.readInt32LE(at.firstLine),
      lines: this.memory.bytes(table + OBJECT.bytes, this.memory.word(table + OBJECT.size)),
    };
    this.#codes.set(address, code);
    return code;
  }
}

/** Python 3.14 keeps flags in the low bits of a frame's references. */
export const untagged = (reference: number): number => reference - (reference % 4);
