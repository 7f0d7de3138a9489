/** The two lines that the runtime logs for each core that failed, in every wording since 2021. */
import { bitsOf, type CoreError, classicBits, type Family } from "../errors/decode.js";
import type { CoreUnit } from "../errors/meaning.js";
import { loose } from "./message.js";

const NUMBER = String.raw`(?:0x[0-9a-f]{1,16}|\d{1,20})`;

const CORE = loose(
  String.raw`device\((?:chipId: (?<chip>\d{1,5}), dieId: (?<die>\d{1,5})|\d+)\), (?:the )?serial number is (?<serial>\d{1,15})[,.](?<unit>[^,]{0,80}), core id is (?<id>\d{1,5})`,
);
// A number that ends the text may have been cut, so each must be followed by what closes it.
const CODE = loose(String.raw`error code = (${NUMBER}(?:, \d{1,3})*)[,.]`);
const START = loose(`pc start: (${NUMBER}),`);
const CURRENT = loose(`current: (${NUMBER}),`);
const INFO = loose(`(vec|mte|ifu|ccu|cube|biu|sc|su|l1) error info: (${NUMBER}),`, "g");
const WORDS = loose(String.raw`errcode: \((${NUMBER}(?:, ${NUMBER})*)\)`);
const TEXT = loose(String.raw`(?:errorStr:|error string =) (.{1,600}?)(?:fixp_error0|subErrType|dump info:|\[FUNC|$)`);
const FIXP = loose(String.raw`fixp_error0 info: (${NUMBER}), fixp_error1 info: (${NUMBER})[,\s]`);
const BLOCK = loose(String.raw`, blk: (\d{1,9}),`);
const ADDRESS_BITS = 48;

function familyOf(text: string, hasChip: boolean): Family {
  // Only the 950 prints its error code in decimal.
  if (/s[cu] ?error ?info|error ?code ?= ?[1-9]/.test(text)) return "950";
  return hasChip ? "a2" : "legacy";
}

function numbersIn(list: string): bigint[] {
  return list.split(",").map((word) => BigInt(word.trim()));
}

const bitNumbers = (list: string) => numbersIn(list).filter(Boolean).map(Number);

/** Older chips keep flags above the address. */
function addressIn(text: string, where: RegExp): bigint | undefined {
  const value = where.exec(text)?.[1];
  return value ? BigInt.asUintN(ADDRESS_BITS, BigInt(value)) : undefined;
}

export function parseCoreLine(text: string): CoreError | undefined {
  const { chip, die, serial, unit = "", id } = CORE.exec(text)?.groups ?? {};
  if (!id || /extend ?info ?from/.test(text)) return undefined;
  const family = familyOf(text, chip !== undefined);
  const code = CODE.exec(text)?.[1];
  const info = [...text.matchAll(INFO)].map(([, name, value = ""]) => [name === "su" ? "ccu" : name, BigInt(value)]);
  return {
    family,
    kind: /aiv/i.test(unit) ? "vector" : family === "legacy" ? undefined : "cube",
    id: Number(id),
    ...(chip && { chip: Number(chip), die: Number(die) }),
    serial: Number(serial),
    bits: family === "950" ? bitNumbers(code ?? "0") : bitsOf(numbersIn(code ?? "0")[0] ?? 0n, 0),
    code,
    text: TEXT.exec(text)?.[1]?.trim(),
    start: addressIn(text, START),
    current: addressIn(text, CURRENT),
    info: Object.fromEntries(info) as Partial<Record<CoreUnit, bigint>>,
  };
}

/** The first line has only one of the three error words, so "error code = 0" may hide a fault that this one shows. */
export function parseExtendLine(text: string): CoreError | undefined {
  const list = WORDS.exec(text)?.[1];
  if (!list) return undefined;
  const words = numbersIn(list);
  const isClassic = words.length === 3 && !/(?:^|[\s,])[1-9]/.test(list);
  const [, low, high] = FIXP.exec(text) ?? [];
  const block = BLOCK.exec(text)?.[1];
  return {
    family: isClassic ? "a2" : "950",
    bits: isClassic ? classicBits(words) : bitNumbers(list),
    code: `(${list})`,
    text: TEXT.exec(text)?.[1]?.trim(),
    info: low && high ? { fixp: BigInt(low) | (BigInt(high) << 32n) } : {},
    block: block ? Number(block) : undefined,
  };
}
