/** The three ways in which `tl.device_print` prints, as one stream of elements. */
import type { LogLine } from "../../../logs/rule.js";
import type { Dim3 } from "../../../model/common.js";

export interface PrintSite {
  label: string;
  operand?: number;
  program: Dim3;
  rank?: number;
}

export interface PrintListener {
  /** One thread's copy of one element. */
  onElement(site: PrintSite, index: number[], value: string): void;
  /** A whole tensor, in row-major order. */
  onTensor(site: PrintSite, shape: number[], values: string[]): void;
  /** A tensor that was shortened with "...", or cut off. */
  onBroken(site: PrintSite): void;
}

const NUMBER = String.raw`[-+]?(?:0x[\da-f]{1,16}|\d{1,320}(?:\.\d*)?(?:e[-+]?\d+)?|nan|inf)|\(nil\)|true|false`;
const WHOLE_NUMBER = new RegExp(`^(?:${NUMBER})$`, "i");
const PROGRAM = String.raw`\((\d{1,10}), (\d{1,10}), (\d{1,10})\)`;
/** `pid (0, 1, 0) idx ( 3, 12) x: (operand 1) 0.500000` */
const DEVICE_LINE = new RegExp(
  String.raw`pid ${PROGRAM} idx \(([\d, ]{0,80})\)(.{0,200}?): (?:\(operand (\d+)\) )?(${NUMBER})\s*$`,
  "i",
);
/** `(0, 1, 0)  x:  [0.5 1. ]` */
const INTERPRETER_LINE = new RegExp(String.raw`^${PROGRAM} (.{0,200}?): {2}(?:\(operand (\d+)\) )?(\[.*)`);
const ASCEND_BLOCK = /^=+> Logical Block (\d{1,10})/;
const ASCEND_FILLER = /^(?:=> |-{3}|\s*$)/;

const programOf = (match: RegExpExecArray): Dim3 => [Number(match[1]), Number(match[2]), Number(match[3])];

/** NumPy's nested brackets, with spaces or commas between the values. */
function parseArray(text: string): { shape: number[]; values: string[] } | undefined {
  const shape: number[] = [];
  const counts: number[] = [];
  const values: string[] = [];
  const countOne = () => counts.length > 0 && counts.push((counts.pop() ?? 0) + 1);
  for (const token of text.match(/[[\]]|[^\s,[\]]+/g) ?? []) {
    if (token === "[") counts.push(0);
    else if (token === "]") {
      const size = counts.pop();
      shape[counts.length] ??= size ?? 0;
      if (size !== shape[counts.length]) return undefined;
      countOne();
    } else if (WHOLE_NUMBER.test(token)) {
      values.push(token);
      countOne();
    } else return undefined;
  }
  const whole = counts.length === 0 && shape.length <= 8 && shape.reduce((a, b) => a * b, 1) === values.length;
  return whole && values.length > 0 ? { shape, values } : undefined;
}

/** A tensor that is printed over several lines. */
interface OpenTensor {
  site: PrintSite;
  lines: string[];
  depth: number;
}

/** One process's lines. */
class PrintParser {
  #open: OpenTensor | undefined;
  /** Inside Ascend's output, the block; and the line before, which may be a label. */
  #block: number | undefined;
  #label: string | undefined;

  constructor(
    readonly listener: PrintListener,
    readonly rank: number | undefined,
  ) {}

  add(text: string): void {
    if (this.#open && /^[\s\w.,+[\]-]*$/.test(text) && /^\s*(?:$|[[\d.-]|nan|inf|true|false)/i.test(text)) {
      this.#extend(this.#open, text);
      return;
    }
    this.end();
    const device = text.includes(") idx (") && DEVICE_LINE.exec(text);
    const interpreted = !device && INTERPRETER_LINE.exec(text);
    if (device) {
      const [, , , , index = "", label = "", operand, value = ""] = device;
      const site = this.#site(label, programOf(device), operand);
      this.listener.onElement(site, index.trim() ? index.split(",").map(Number) : [], value);
    } else if (interpreted) {
      const [, , , , label = "", operand, array = ""] = interpreted;
      this.#begin(this.#site(label, programOf(interpreted), operand), array);
    } else this.#addAscend(text.trim());
  }

  end(): void {
    if (this.#open) this.listener.onBroken(this.#open.site);
    this.#open = undefined;
  }

  #site(label: string, program: Dim3, operand?: string): PrintSite {
    const name = label.trim().replace(/\s*[:=]+$/, "");
    return { label: name, program, rank: this.rank, ...(operand && { operand: Number(operand) }) };
  }

  #addAscend(text: string): void {
    const block = ASCEND_BLOCK.exec(text)?.[1];
    if (block) [this.#block, this.#label] = [Number(block), undefined];
    if (block || this.#block === undefined || ASCEND_FILLER.test(text)) return;
    if (this.#label !== undefined && (/^\[+(?:-?\d|-?nan|-?inf)/.test(text) || WHOLE_NUMBER.test(text))) {
      this.#begin(this.#site(this.#label, [this.#block, 0, 0]), text);
      this.#label = undefined;
    } else if (this.#label?.endsWith(":") === false && !text.endsWith(":")) this.#block = undefined;
    else this.#label = text;
  }

  #begin(site: PrintSite, text: string): void {
    this.#open = { site, lines: [], depth: 0 };
    this.#extend(this.#open, text);
  }

  #extend(open: OpenTensor, text: string): void {
    open.lines.push(text);
    open.depth += text.split("[").length - text.split("]").length;
    if (open.depth > 0) return;
    this.#open = undefined;
    const array = parseArray(open.lines.join(" "));
    // The interpreter holds a scalar as an array of one.
    if (array) this.listener.onTensor(open.site, array.shape.join() === "1" ? [] : array.shape, array.values);
    else this.listener.onBroken(open.site);
  }
}

export function parsePrints(lines: Iterable<LogLine>, listener: PrintListener): void {
  const parsers = new Map<number | undefined, PrintParser>();
  for (const { text, process: { rank } = {} } of lines) {
    const parser = parsers.get(rank) ?? new PrintParser(listener, rank);
    parsers.set(rank, parser);
    parser.add(text);
  }
  for (const parser of parsers.values()) parser.end();
}
