/** Seeded damage, of the kinds that find faults in parsers: bad sizes and offsets, long runs, wrong types. */
import { uniform } from "../tensors/support.js";

export class Dice {
  readonly #next: () => number;

  constructor(seed: number) {
    this.#next = uniform(seed);
  }

  below(limit: number): number {
    return Math.floor(this.#next() * limit);
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)];
  }
}

const EDGES = [
  0n,
  1n,
  2n,
  0x7fn,
  0xffn,
  0xffffn,
  1n << 24n,
  (1n << 31n) - 1n,
  1n << 31n,
  (1n << 32n) - 1n,
  1n << 53n,
  -1n,
];
const NUMBERS = ["0", "-1", "0.5", "", "1e999", "4294967296", "999999999", "9".repeat(30), "f".repeat(17)];
const WORDS = ["__proto__", "constructor", "toString", "", "\0", "\r", "\x1b[", "é", "$&", "../..", "(", "<", "["];
const JSON_VALUES = [null, true, -1, 0, 0.5, 2 ** 31, 2 ** 53 - 1, 1e308, "", "constructor", "0x0", [], [[]], {}];
const RUN_BYTES = 60_000;

/** Somewhere in the header, section table or a section of an ELF file, which may lie inside another. */
function placeInElf(bytes: Buffer, dice: Dice): number | undefined {
  const starts: number[] = [];
  for (let at = bytes.indexOf("\x7fELF"); at >= 0; at = bytes.indexOf("\x7fELF", at + 1)) starts.push(at);
  try {
    const start = dice.pick([starts[0], starts.at(-1), dice.pick(starts)])!;
    const field = (at: number) => Number(bytes.readBigUInt64LE(at));
    const header = start + field(start + 40) + 64 * dice.below(bytes.readUInt16LE(start + 60));
    const content = start + field(header + 24) + dice.below(field(header + 32));
    return dice.pick([start + dice.below(64), header + dice.below(64), content, content, content]);
  } catch {
    return undefined;
  }
}

function damageBytes(bytes: Buffer, dice: Dice): Buffer {
  const nearEnd = Math.max(0, bytes.length - 1 - dice.below(256));
  const anywhere = dice.pick([dice.below(256), nearEnd, dice.below(bytes.length), dice.below(bytes.length)]);
  const at = Math.min(placeInElf(bytes, dice) ?? anywhere, bytes.length);
  const kind = dice.below(12);
  if (kind === 0) return bytes.subarray(0, at);
  if (kind === 1) return Buffer.concat([bytes.subarray(0, at), bytes.subarray(dice.below(bytes.length))]);
  const copy = Buffer.from(bytes);
  if (kind < 6) copy[at] ^= 1 << dice.below(8);
  else {
    const width = dice.pick([1, 2, 4, 8]);
    Buffer.from(BigInt64Array.of(dice.pick(EDGES)).buffer).copy(copy, at - (at % width), 0, width);
  }
  return copy;
}

function damageText(text: string, dice: Dice): string {
  const replaceOne = (pattern: RegExp, by: (found: string) => string) => {
    const match = dice.pick([...text.matchAll(pattern)]);
    return match ? text.slice(0, match.index) + by(match[0]) + text.slice(match.index + match[0].length) : text;
  };
  const run = (piece: string) => piece.repeat(Math.ceil(RUN_BYTES / piece.length));
  return dice.pick([
    () => replaceOne(/(?<=0x)[\da-f]+|\d+/g, () => dice.pick(NUMBERS)),
    () => replaceOne(/(?<=0x)[\da-f]+|\d+/g, () => dice.pick(NUMBERS)),
    () => replaceOne(/[A-Za-z_]\w*/g, () => dice.pick(WORDS)),
    () => replaceOne(/\w+|\W/g, () => ""),
    () => replaceOne(/\w+\W?|\W/g, run),
    () => replaceOne(/\W/g, run),
    () => replaceOne(/.*\n/g, dice.pick([() => "", run])),
    () => text.slice(0, dice.below(text.length)),
  ])();
}

function damageJson(text: string, dice: Dice): string {
  let count = 0;
  const value = JSON.parse(text, (_, node) => ++count && node);
  let left = dice.below(count);
  // Most wrong types only meet the schema. A wrong value of the right type gets further.
  const change = (node: unknown) => {
    if (dice.below(4) === 0) return dice.pick([undefined, ...JSON_VALUES]);
    if (typeof node === "string") return damageText(node, dice);
    if (Array.isArray(node)) return dice.pick([[], [...node, ...node], node.slice(1)]);
    return dice.pick(JSON_VALUES.filter((other) => typeof other === typeof node));
  };
  return JSON.stringify(value, (_, node) => (left-- === 0 ? change(node) : node)) ?? "";
}

function damageOnce(bytes: Buffer, dice: Dice): Buffer {
  if (bytes.subarray(0, 4096).includes(0) && dice.below(8) > 0) return damageBytes(bytes, dice);
  const text = bytes.toString("latin1");
  try {
    if (dice.below(8) > 0) return Buffer.from(damageJson(text, dice), "latin1");
  } catch {
    // Not JSON.
  }
  return Buffer.from(damageText(text, dice), "latin1");
}

export function mutate(bytes: Buffer, dice: Dice): Buffer {
  let result = bytes;
  for (let times = dice.pick([1, 1, 2, 3]); times > 0; times--) result = damageOnce(result, dice);
  return result;
}
