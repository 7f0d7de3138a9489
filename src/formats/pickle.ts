/** Reads Python's pickle, protocols 0 to 5. Nothing is run: an import or a call becomes a value that describes it. */
import { InputError } from "../util/errors.js";
import { hex } from "../util/units.js";

/** `module.name`, which was not imported. */
export class PickleGlobal {
  constructor(readonly name: string) {}
}

/** A call or a new object, which was not made. */
export class PickleObject {
  /** What `__setstate__` would have got. */
  state: PickleValue = null;
  /** What would have been appended to it, and set in it. */
  readonly items: PickleValue[] = [];
  readonly entries = new Map<PickleValue, PickleValue>();

  constructor(
    /** "collections.OrderedDict"; "persistent_id" for data that is kept outside the pickle. */
    readonly type: string,
    readonly args: PickleValue[],
  ) {}
}

/** Lists, tuples and sets are arrays. Integers beyond 2^53 are bigints. Containers may be shared, or hold themselves. */
export type PickleValue =
  | null
  | boolean
  | number
  | bigint
  | string
  | Buffer
  | PickleValue[]
  | Map<PickleValue, PickleValue>
  | PickleGlobal
  | PickleObject;

const MAX_INTEGER_BYTES = 1024;

/** Whether these bytes start like a pickle of protocol 2 or later, which every Python 3 writes by default. */
export function isPickle(head: Buffer): boolean {
  return head[0] === 0x80 && (head[1] ?? 0) >= 2 && (head[1] ?? 0) <= 5;
}

const narrowed = (value: bigint) => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

class Unpickler {
  stack: PickleValue[] = [];
  readonly #outerStacks: PickleValue[][] = [];
  readonly memo = new Map<number, PickleValue>();

  constructor(
    readonly bytes: Buffer,
    readonly name: string,
    public offset: number,
  ) {}

  fail(problem: string): never {
    throw new InputError(`${this.name} is not a whole pickle: ${problem} at byte ${this.offset}`);
  }

  #skip(length: number): number {
    if (length > this.bytes.length - this.offset) this.fail("it is cut short");
    this.offset += length;
    return this.offset - length;
  }

  take(length: number): Buffer {
    return this.bytes.subarray(this.#skip(length), this.offset);
  }

  text(length: number): string {
    return this.bytes.toString("utf8", this.#skip(length), this.offset);
  }

  unsigned(width: 1 | 2 | 4 | 8): number {
    const at = this.#skip(width);
    return width === 8 ? Number(this.bytes.readBigUInt64LE(at)) : this.bytes.readUIntLE(at, width);
  }

  line(): string {
    const end = this.bytes.indexOf(0x0a, this.offset);
    if (end < 0) this.fail("it is cut short");
    return this.take(end + 1 - this.offset)
      .toString("latin1")
      .slice(0, -1);
  }

  signed(length: number): number | bigint {
    if (length > MAX_INTEGER_BYTES) this.fail("an integer is too long");
    const digits = Buffer.from(this.take(length)).reverse().toString("hex");
    return narrowed(BigInt.asIntN(length * 8, BigInt(`0x0${digits}`)));
  }

  decimal(): boolean | number | bigint {
    const text = this.line().replace(/L$/, "");
    if (text === "00" || text === "01") return text === "01";
    if (text.length > MAX_INTEGER_BYTES || !/^-?\d+$/.test(text)) this.fail("an integer is damaged");
    return narrowed(BigInt(text));
  }

  push(value: PickleValue): void {
    this.stack.push(value);
  }

  top(): PickleValue {
    const value = this.stack.at(-1);
    return value === undefined ? this.fail("a value is missing") : value;
  }

  popMany(count: number): PickleValue[] {
    if (this.stack.length < count) this.fail("a value is missing");
    return this.stack.splice(this.stack.length - count);
  }

  mark(): void {
    this.#outerStacks.push(this.stack);
    this.stack = [];
  }

  popToMark(): PickleValue[] {
    const values = this.stack;
    this.stack = this.#outerStacks.pop() ?? this.fail("a mark is missing");
    return values;
  }

  recall(key: number): void {
    const value = this.memo.get(key);
    this.push(value === undefined ? this.fail("a reference leads nowhere") : value);
  }

  append(values: PickleValue[]): void {
    const target = this.top();
    const list = target instanceof PickleObject ? target.items : target;
    if (!Array.isArray(list)) this.fail("items are added to what is no list");
    for (const value of values) list.push(value);
  }

  assign(pairs: PickleValue[]): void {
    const target = this.top();
    const map = target instanceof PickleObject ? target.entries : target;
    if (!(map instanceof Map)) this.fail("keys are set in what is no dict");
    for (let i = 0; i + 1 < pairs.length; i += 2) map.set(pairs[i] ?? null, pairs[i + 1] ?? null);
  }

  call([callee, args]: PickleValue[]): void {
    this.push(new PickleObject(callee instanceof PickleGlobal ? callee.name : "?", Array.isArray(args) ? args : []));
  }

  instantiate([callee = null, ...args]: PickleValue[]): void {
    this.call([callee, args]);
  }

  dict(pairs: PickleValue[]): void {
    this.push(new Map());
    this.assign(pairs);
  }

  build([state = null]: PickleValue[]): void {
    const target = this.top();
    if (target instanceof PickleObject) target.state = state;
  }

  global(module: PickleValue | undefined, name: PickleValue | undefined): PickleGlobal {
    if (typeof module !== "string" || typeof name !== "string") this.fail("a name is not text");
    return new PickleGlobal(`${module}.${name}`);
  }
}

function unescaped(text: string): string {
  return text.replace(/\\(?:u([\da-f]{4})|U(00[01][\da-f]{5})|x([\da-f]{2}))/gi, (all, ...codes: string[]) => {
    const code = Number.parseInt(codes[0] ?? codes[1] ?? codes[2] ?? "", 16);
    return code <= 0x10ffff ? String.fromCodePoint(code) : all;
  });
}

const STOP = ".";

/** From opcodes by the names under which CPython's Lib/pickletools.py documents them, to what each code does. */
function byCode<Result>(opcodes: Record<string, [code: string, run: (m: Unpickler) => Result]>) {
  return new Map(Object.values(opcodes));
}

/** Opcodes that only make a value. */
const VALUES = byCode<PickleValue>({
  NONE: ["N", () => null],
  NEWTRUE: ["\x88", () => true],
  NEWFALSE: ["\x89", () => false],
  INT: ["I", (m) => m.decimal()],
  LONG: ["L", (m) => m.decimal()],
  BININT: ["J", (m) => m.unsigned(4) | 0],
  BININT1: ["K", (m) => m.unsigned(1)],
  BININT2: ["M", (m) => m.unsigned(2)],
  LONG1: ["\x8a", (m) => m.signed(m.unsigned(1))],
  LONG4: ["\x8b", (m) => m.signed(m.unsigned(4))],
  FLOAT: ["F", (m) => Number(m.line().replace("inf", "Infinity"))],
  BINFLOAT: ["G", (m) => m.take(8).readDoubleBE()],
  STRING: ["S", (m) => unescaped(m.line().slice(1, -1))],
  UNICODE: ["V", (m) => unescaped(m.line())],
  BINSTRING: ["T", (m) => m.text(m.unsigned(4))],
  SHORT_BINSTRING: ["U", (m) => m.text(m.unsigned(1))],
  BINUNICODE: ["X", (m) => m.text(m.unsigned(4))],
  SHORT_BINUNICODE: ["\x8c", (m) => m.text(m.unsigned(1))],
  BINUNICODE8: ["\x8d", (m) => m.text(m.unsigned(8))],
  BINBYTES: ["B", (m) => m.take(m.unsigned(4))],
  SHORT_BINBYTES: ["C", (m) => m.take(m.unsigned(1))],
  BINBYTES8: ["\x8e", (m) => m.take(m.unsigned(8))],
  BYTEARRAY8: ["\x96", (m) => m.take(m.unsigned(8))],
  EMPTY_LIST: ["]", () => []],
  EMPTY_TUPLE: [")", () => []],
  EMPTY_SET: ["\x8f", () => []],
  EMPTY_DICT: ["}", () => new Map()],
  LIST: ["l", (m) => m.popToMark()],
  TUPLE: ["t", (m) => m.popToMark()],
  FROZENSET: ["\x91", (m) => m.popToMark()],
  TUPLE1: ["\x85", (m) => m.popMany(1)],
  TUPLE2: ["\x86", (m) => m.popMany(2)],
  TUPLE3: ["\x87", (m) => m.popMany(3)],
  DUP: ["2", (m) => m.top()],
  GLOBAL: ["c", (m) => m.global(m.line(), m.line())],
  STACK_GLOBAL: ["\x93", (m) => m.global(...(m.popMany(2) as [PickleValue, PickleValue]))],
  PERSID: ["P", (m) => new PickleObject("persistent_id", [m.line()])],
  BINPERSID: ["Q", (m) => new PickleObject("persistent_id", m.popMany(1))],
});

const ACTIONS = byCode<unknown>({
  PROTO: ["\x80", (m) => m.unsigned(1)],
  FRAME: ["\x95", (m) => m.unsigned(8)],
  MARK: ["(", (m) => m.mark()],
  POP: ["0", (m) => (m.stack.length > 0 ? m.stack.pop() : m.popToMark())],
  POP_MARK: ["1", (m) => m.popToMark()],
  PUT: ["p", (m) => m.memo.set(Number(m.line()), m.top())],
  BINPUT: ["q", (m) => m.memo.set(m.unsigned(1), m.top())],
  LONG_BINPUT: ["r", (m) => m.memo.set(m.unsigned(4), m.top())],
  MEMOIZE: ["\x94", (m) => m.memo.set(m.memo.size, m.top())],
  GET: ["g", (m) => m.recall(Number(m.line()))],
  BINGET: ["h", (m) => m.recall(m.unsigned(1))],
  LONG_BINGET: ["j", (m) => m.recall(m.unsigned(4))],
  APPEND: ["a", (m) => m.append(m.popMany(1))],
  APPENDS: ["e", (m) => m.append(m.popToMark())],
  ADDITEMS: ["\x90", (m) => m.append(m.popToMark())],
  SETITEM: ["s", (m) => m.assign(m.popMany(2))],
  SETITEMS: ["u", (m) => m.assign(m.popToMark())],
  DICT: ["d", (m) => m.dict(m.popToMark())],
  REDUCE: ["R", (m) => m.call(m.popMany(2))],
  NEWOBJ: ["\x81", (m) => m.call(m.popMany(2))],
  NEWOBJ_EX: ["\x92", (m) => m.call(m.popMany(3))],
  INST: ["i", (m) => m.call([m.global(m.line(), m.line()), m.popToMark()])],
  OBJ: ["o", (m) => m.instantiate(m.popToMark())],
  BUILD: ["b", (m) => m.build(m.popMany(1))],
});

/** Reads the pickle that starts at `offset`. `end` is where it stops: some files hold several in a row. */
export function readPickle(bytes: Buffer, name: string, offset = 0): { value: PickleValue; end: number } {
  const machine: Unpickler = new Unpickler(bytes, name, offset);
  for (;;) {
    const opcode = String.fromCharCode(machine.unsigned(1));
    if (opcode === STOP) return { value: machine.top(), end: machine.offset };
    const make = VALUES.get(opcode);
    const act = ACTIONS.get(opcode);
    if (make) machine.push(make(machine));
    else if (act) act(machine);
    else machine.fail(`the opcode ${hex(opcode.charCodeAt(0))} is unknown`);
  }
}
