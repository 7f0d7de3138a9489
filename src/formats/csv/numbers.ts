/** Numbers as spreadsheets write them: "1,234.5", "1.234,5", "1 234,5", "1.2E+3". */

export type DecimalMark = "." | ",";

const plain = (cell: string) => cell.normalize("NFKC").replace(/(?<=\d)[ '’](?=\d{3}(?!\d))/g, "");

/** The mark in a cell such as "1,234" or "1.234", which may part thousands or start a fraction. */
export function ambiguousMarkOf(cell: string): DecimalMark | undefined {
  return /^[1-9]\d{0,2}([.,])\d{3}$/.exec(plain(cell))?.[1] as DecimalMark | undefined;
}

/** The decimal mark that this cell proves. */
export function decimalMarkOf(cell: string): DecimalMark | undefined {
  const text = plain(cell);
  if (!/^\d[\d.,]*\d(?:e[-+]?\d+)?$/i.test(text) || ambiguousMarkOf(text)) return undefined;
  const marks = text.replace(/[^.,]/g, "");
  if (marks.length > 1 && marks.at(-1) === marks[0]) return marks[0] === "." ? "," : ".";
  return marks.at(-1) as DecimalMark | undefined;
}

const SHAPES = {
  ".": /^\+?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+|(?=\.\d))(?:\.\d*)?(?:e[-+]?\d+)?$/i,
  ",": /^\+?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?(?:e[-+]?\d+)?$/i,
};

/**
 * A number of 0 or more as JavaScript spells it, with every digit kept; `undefined` if the cell holds none. Where the
 * file's `mark` is not known a point is taken for it, as profilers write it, and "1,234" is not guessed at.
 */
export function decimalText(cell: string, mark: DecimalMark | undefined): string | undefined {
  if (mark !== "," && /^\d{1,30}(?:\.\d+)?$/.test(cell)) return cell;
  const text = plain(cell);
  if (!SHAPES[mark ?? "."].test(text) || (!mark && text.includes(","))) return undefined;
  const spelt = mark === "," ? text.replaceAll(".", "").replace(",", ".") : text.replaceAll(",", "");
  return Number(spelt) < 1e30 ? spelt.replace("+", "") : undefined;
}

/** The same number with no exponent; `undefined` if digits before the point were dropped, as in 1.73641E+15. */
export function withAllDigits(text: string): string | undefined {
  const [, whole = "", fraction = "", exponent] = /^(\d*)\.?(\d*)e\+?(\d{1,2})$/i.exec(text) ?? [];
  if (exponent === undefined) return /e/i.test(text) ? undefined : text;
  const shift = Number(exponent);
  return shift <= fraction.length ? `${whole}${fraction.slice(0, shift)}.${fraction.slice(shift)}0` : undefined;
}
