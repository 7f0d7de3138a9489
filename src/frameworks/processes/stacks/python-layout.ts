/** Byte offsets in CPython's structures, on 64-bit Linux with the GIL, by `offsetof` on each version's own headers. */

export interface Layout {
  minor: number;
  /** In `_PyRuntime` and an interpreter. From 3.13 they may move in a patch release, and the runtime lists them. */
  lists?: { interpreters: number; next: number; threads: number };
  /** `cframe` is the step to the frame, where there is one. */
  thread: { frame: number; cframe?: number; pthread: number };
  /** Frames of an `owner` from 3 up are the interpreter's own. */
  frame: { previous: number; code: number; instruction: number; globals: number; locals: number; owner?: number };
  /** With no `bytecode`, a frame's instruction is an index and not a pointer. */
  code: { file: number; name: number; firstLine: number; lines: number; localNames: number; bytecode?: number };
  /** Where the characters of a string start, if all are ASCII and otherwise; and the items of a tuple. */
  data: { ascii: number; compact: number; tuple: number };
}

const FRAME = { previous: 8, code: 0, instruction: 56, globals: 24, locals: 72, owner: 70 };
const CODE = { file: 112, name: 120, firstLine: 68, lines: 136, localNames: 96 };
const OLD_DATA = { ascii: 48, compact: 72, tuple: 24 };
const DATA = { ascii: 40, compact: 56, tuple: 24 };

export const LAYOUTS: Layout[] = [
  {
    minor: 10,
    lists: { interpreters: 32, next: 0, threads: 8 },
    thread: { frame: 24, pthread: 176 },
    frame: { previous: 24, code: 32, instruction: 96, globals: 48, locals: 352 },
    code: { file: 104, name: 112, firstLine: 40, lines: 120, localNames: 72 },
    data: OLD_DATA,
  },
  {
    minor: 11,
    lists: { interpreters: 40, next: 0, threads: 16 },
    thread: { frame: 56, cframe: 8, pthread: 152 },
    frame: { previous: 48, code: 32, instruction: 56, globals: 8, locals: 72 },
    code: { ...CODE, firstLine: 72, bytecode: 184 },
    data: OLD_DATA,
  },
  {
    minor: 12,
    lists: { interpreters: 40, next: 0, threads: 72 },
    thread: { frame: 56, cframe: 0, pthread: 136 },
    frame: FRAME,
    code: { ...CODE, bytecode: 192 },
    data: DATA,
  },
  { minor: 13, thread: { frame: 72, pthread: 152 }, frame: FRAME, code: { ...CODE, bytecode: 200 }, data: DATA },
  {
    minor: 14,
    thread: { frame: 72, pthread: 152 },
    frame: { ...FRAME, locals: 80, owner: 74 },
    code: { ...CODE, bytecode: 208 },
    data: { ...DATA, tuple: 32 },
  },
];

/** Where `_Py_DebugOffsets`, at the start of `_PyRuntime`, holds `lists`. */
export const LISTED_AT = { interpreters: 40, next: 64, threads: 72 };

/** Alike in all of them. */
export const OBJECT = { type: 8, size: 16, bytes: 32, stringState: 32, typeName: 24, typeBase: 256, dictKeys: 32 };
export const NEXT_THREAD = 8;
