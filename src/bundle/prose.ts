/** Takes out of free text whatever its level withholds from the fields: names, code and tensor values. */
import { allows } from "../model/bundle.js";
import type { ShareLevel } from "../model/common.js";
import { hex } from "../util/units.js";
import type { OwnCode } from "./own-code.js";
import { anyOf, patternOf } from "./secrets.js";
import { looksLikeName, type Vocabulary, WORD, wordsOf } from "./vocabulary.js";

export const BACKTICKED = /`[^`\n]+`/g;
const QUOTED = /(?<![\p{L}\d])(?:`([^`\n]+?)(?:`|'(?=[ .,]|$))|'([^'\n]+)'|"([^"\n]+)"|‘([^’\n]+)’)/gu;
const COMMAND_LINE =
  /(Program arguments: |Repro command: |Command '\[|cmd_list: |Executing: |# (?:Driver args|Original command): ).*/g;
const NUMBER = /(?<![\w.])-?(?:0x[\da-f]+|\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)(?!\w)/gi;
/** As TensorFlow and kernels' own messages print one: "indices[3] = 9999". */
const ELEMENT_VALUE = new RegExp(`(\\] (?:is|was|=|holds) )${NUMBER.source}`, "gi");
/** A count of bytes is no such size: an offset in bytes gives its index away. */
const NAME_OR_SIZE = /`[^`\n]+`|\d[\d.]*[ -](?:bits?|[KMGTPE]iB|rows?|elements?)\b/;
const UNSAFE_NUMBER = new RegExp(`(${NAME_OR_SIZE.source})|${NUMBER.source}|-?\\b(?:nan|inf|infinity)\\b`, "gi");
const FRACTION = /(?<![\w.])-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+)(?![\w%]|\.\d| [KMGT]i?B)/g;
/** What a program logs under a name, unless the name says that it is the error: a prompt, a request, a record. */
const NAMED_TEXT =
  /(?<![\w-])(?!(?:\w*_)?(?:err|error|exc|exception|msg|message|reason|detail|cause|stderr|what)\b)(\w{1,40}(?:=|["']: ?)\[?[bu]?)(?:"(?:[^"\\\n]|\\.)* (?:[^"\\\n]|\\.)*(?:"|$)|'(?:[^'\\\n]|\\.)* (?:[^'\\\n]|\\.)*(?:'|$))/gim;
const PROMPT =
  /\b((?:prompts?|query|question|messages|prompt_token_ids|input_text)["']?(?:=|: ))(?!<withheld>).+?(?= \w+=| \w*(?:Error|Exception): |$)/gim;
/** `gpu-node-17` is made of public words, and is none. */
const NUMBERED_NAME = /(?<![\w./-]|GPU )[a-z]{2,}\d*(?:-[a-z\d]+)*-[a-z]*\d+(?![\w/-]|\.\d)/gi;
const NOT_A_HOST =
  /^(?:clang|gcc|llvm|lld|cuda|rocm|python|utf|sha|device|thread|rank|core|block|stream|gpu|npu|page|level|dim|\w*process|process\w*|error|errno|code)-\d+$/i;
const MIN_VALUE_LENGTH = 4;
const PLACEHOLDERS = new Set(["path", "host", "user", "token", "address", "id", "value", "source", "withheld"]);

/** What the fields of a report say, split by whether its level releases them. */
export interface Knowledge {
  vocabulary: Vocabulary;
  code: OwnCode;
  /** The words and numbers of released fields. */
  released: Set<string>;
  kernels: Set<string>;
  /** The words of withheld names and paths. */
  names: Set<string>;
  values: Set<string>;
  /** The command line and the environment. */
  invocation: string[];
  /** Stretches of text that are known to be a tool's own, even where a word of them is the user's too. */
  intact: string[];
  /** The report compares results, so any fraction in it may be one. */
  comparesResults: boolean;
  /** It is of a kernel's fault, whose cause may quote a tensor. */
  readsTensors: boolean;
}

export class ProseFilter {
  #aliases = new Map<string, string>();
  readonly #kernels: RegExp;
  readonly #values: RegExp;
  /** Made-up words that only withheld code or the command line has. */
  readonly #private: Set<string>;
  /** Whole arguments and values of variables, such as a prompt, which an error may repeat. */
  readonly #arguments: RegExp;

  constructor(
    readonly level: ShareLevel,
    readonly known: Knowledge,
  ) {
    const { kernels, values, released, code, invocation, vocabulary } = known;
    this.#kernels = new RegExp(
      `(?<![\\w:<])(?:${[...kernels].filter(Boolean).map(patternOf).join("|") || "(?!)"})(?![\\w:])`,
      "g",
    );
    const telling = [...values]
      .flatMap(spellings)
      .filter((text) => text.length >= MIN_VALUE_LENGTH && !released.has(text));
    this.#values = new RegExp(anyOf(telling), "g");
    const words = wordsOf([...invocation, allows(level, "code") ? "" : code.text].join("\n"));
    this.#private = new Set(
      [...new Set(words)].filter((word) => looksLikeName(word) && !released.has(word) && !vocabulary.isTerm(word)),
    );
    const isOwn = (word: string): boolean => /\p{L}{4}/u.test(word) && !released.has(word) && !vocabulary.isTerm(word);
    const given = invocation.flatMap((text) => (text.startsWith("-") ? (/=(.+)/s.exec(text)?.[1] ?? []) : text));
    this.#arguments = new RegExp(anyOf(given.filter((text) => wordsOf(text).some(isOwn))), "g");
  }

  /** Lines of a log. Code is recognised as it was written, before `scrub` changes it. */
  quote(text: string, scrub: (text: string) => string): string {
    const lines = text.split("\n");
    const isCode = (line: string, at: number): boolean =>
      !allows(this.level, "code") && this.known.code.isLine(line, lines[at - 1], lines[at + 1]);
    return this.sentence(scrub(lines.map((line, at) => (isCode(line, at) ? "<source>" : line)).join("\n")));
  }

  /** In a sentence that is `ours`, a public word is not taken for a name unless the report knows it as one. */
  sentence(text: string, { ours = false } = {}): string {
    if (this.level === "data") return text;
    const [stretch] = this.known.intact.filter((each) => text.includes(each)).sort((a, b) => b.length - a.length);
    if (stretch) {
      const around = text.split(stretch).map((part) => this.sentence(part, { ours }));
      return around.join(stretch);
    }
    const result = this.#withoutValues(text)
      .replace(this.#arguments, "<withheld>")
      .replace(NAMED_TEXT, "$1<withheld>")
      .replace(PROMPT, "$1<withheld>");
    if (!allows(this.level, "code")) return this.#publicWords(this.#withoutCode(result), ours);
    return this.#replaceWords(result, (word) => this.#private.has(word));
  }

  /** Whether nothing of a sentence of ours would be replaced. */
  keeps(text: string): boolean {
    const before = new Map(this.#aliases);
    const isWhole = this.sentence(text, { ours: true }) === text;
    this.#aliases = before;
    return isWhole;
  }

  /** Whether any name has been replaced so far. */
  get hasAliases(): boolean {
    return this.#aliases.size > 0;
  }

  /** For a cause that an older release saved as text alone. Any number but a size may be a tensor's, or follow from one. */
  reasoning(text: string): string {
    if (this.level === "data" || !this.known.readsTensors) return this.sentence(text);
    return this.sentence(text.replace(UNSAFE_NUMBER, (_, kept?: string) => kept ?? "<value>"));
  }

  /** A version, a register or a vendor's term, which loses only what is known to be the user's. */
  term(text: string): string {
    if (this.level === "data") return text;
    const isUsers = (word: string): boolean => looksLikeName(word) && this.known.names.has(word);
    const result = text
      .replace(this.#values, "<value>")
      .replace(BACKTICKED, (quoted) => this.sentence(quoted))
      .replace(this.#kernels, (name) => this.#alias(name, "kernel"));
    return this.#replaceWords(result, isUsers);
  }

  #withoutValues(text: string): string {
    const result = text.replace(ELEMENT_VALUE, "$1<value>").replace(this.#values, "<value>");
    return this.known.comparesResults ? result.replace(FRACTION, "<value>") : result;
  }

  #withoutCode(text: string): string {
    return text.replace(COMMAND_LINE, "$1<withheld>").replace(QUOTED, (whole) => {
      return this.known.code.isExpression(whole.slice(1, -1)) ? `${whole[0]}<source>${whole.at(-1)}` : whole;
    });
  }

  /** A log may hold anything, so a word stays only if it is known to be public, or is a name that the level releases. */
  #publicWords(original: string, ours: boolean): string {
    const { names, released, vocabulary } = this.known;
    const showsNames = allows(this.level, "symbols");
    const text = original
      .replace(this.#kernels, (name) => this.#alias(name, "kernel"))
      .replace(NUMBERED_NAME, (name) =>
        NOT_A_HOST.test(name) || released.has(name) ? name : this.#alias(name, "name"),
      );
    const quotes = [...text.matchAll(QUOTED)].map((match) => ({
      start: match.index,
      end: match.index + match[0].length,
    }));
    const aliases = new Set(this.#aliases.values());
    return this.#replaceWords(text, (word, at) => {
      const [before, after] = [text.slice(Math.max(0, at - 2), at), text.slice(at + word.length, at + word.length + 3)];
      if (aliases.has(word) || (before.endsWith("<") && PLACEHOLDERS.has(word))) return false;
      if (showsNames) return !released.has(word) && (this.#private.has(word) || !vocabulary.hasPartsOf(word));
      // A name of the user's may be a public word too. It goes where it is written as code.
      const asCode =
        quotes.some(({ start, end }) => start < at && at < end) ||
        /(?:::|[/@%])$/.test(before) ||
        /^(?:::|[[/]|\((?!s\))|\.[a-z])/.test(after);
      const isName = asCode || looksLikeName(word);
      if (/^\d+$/.test(word) || !vocabulary.has(word)) return !vocabulary.has(word);
      if (ours || vocabulary.isTerm(word)) return isName && names.has(word);
      return isName || names.has(word);
    });
  }

  #replaceWords(text: string, isPrivate: (word: string, at: number) => boolean): string {
    return text.replace(WORD, (word, at: number) => (isPrivate(word, at) ? this.#alias(word, "name") : word));
  }

  /** The same name gets the same alias throughout, so the text still makes sense. */
  #alias(name: string, stem: string): string {
    const alias = this.#aliases.get(name) ?? `${stem}${this.#aliases.size + 1}`;
    this.#aliases.set(name, alias);
    return alias;
  }
}

/** An integer may be written in decimal, with commas, in hex, or as a register shows it. */
function spellings(value: string): string[] {
  if (!/^(?:-?\d{1,40}|0x[\da-f]{1,32})$/.test(value)) return [value];
  const number = BigInt(value);
  const inHex = number > 0xffffn ? [hex(number), number.toString(16).padStart(8, "0")] : [];
  // toLocaleString would load ICU, which takes a tenth of the time of `bundle`.
  return [value, String(number), String(number).replace(/\B(?=(?:\d{3})+$)/g, ","), ...inHex];
}
