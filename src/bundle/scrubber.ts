/** Takes secrets out of text and files: those that have a shape, and those that this run is known to have. */
import { homedir, hostname, userInfo } from "node:os";
import { type ByteSource, readAll } from "../formats/bytes.js";
import { joinFolders, withFoldersJoined } from "./folders.js";
import {
  anyOf,
  DETECTORS,
  type Detector,
  findSecrets,
  folderDetector,
  PATH_PART,
  patternOf,
  rangesOf,
  SECRET_NAME,
  type SecretKind,
  type SecretRange,
} from "./secrets.js";

/** These name nobody, and are everyday words in logs. */
const GENERIC_NAME =
  /^(?:root|users?|admin|ubuntu|debian|runner|test|node|host|localhost|gpu|npu|cuda|nvidia|python|torch|linux|dev|app|main|master|worker|none|default|shared?|data|work|build|\d+)$/i;
const SECRET_VARIABLE = new RegExp(`${SECRET_NAME}$|_(?:KEY|PASS|PAT)$`, "i");
const HOST_VARIABLE = /(?:HOST(?:NAME)?|_ADDR|_NODENAME|NODELIST)$/;
const PCI_ADDRESS = /^(?:[\da-f]{4,8}:)?[\da-f]{2}:[\da-f]{2}(?:\.\d)?$/i;
const MIN_NAME_LENGTH = 3;
const MIN_TOKEN_LENGTH = 8;
/** Shorter text turns up by chance in the bytes of a large tensor. */
const MIN_LENGTH_IN_BINARY = 6;
const HEX_STRING = /(?<=")[\da-f]{16,}(?=")/g;
const BINARY_STRING = /[\t\n\x20-\x7e]{6,}/g;
const CHUNK_BYTES = 1 << 20;
/** Longer than any secret, so that one across a chunk's edge is seen whole. */
const OVERLAP_BYTES = 16 << 10;

const OTHER_FOLDER = folderDetector(
  `(?:(?<![\\w.~/>…+)-])|(?<=file://))(?:/(?!(?:usr|opt|lib|lib64|bin|dev|proc|sys|etc)/)${PATH_PART}(?=/)|~(?=/)(?!/ascend/log\\b)|[A-Z]:(?=\\\\))`,
);

export class KnownSecrets {
  readonly texts = new Map<string, SecretKind>();

  add(kind: SecretKind, text: string | undefined): void {
    if (!text || text.length < MIN_NAME_LENGTH || GENERIC_NAME.test(text)) return;
    // A slot on the bus is the same in every such machine, and a hardware report needs it.
    if (PCI_ADDRESS.test(text)) return;
    // A top-level folder such as /workspace says nothing, and begins too many other paths.
    if (kind === "path" && !/.[\\/]./.test(text)) return;
    // Files are searched byte by byte.
    for (const form of [text, Buffer.from(text).toString("latin1")]) this.texts.set(form, kind);
    if (kind === "host" && /^[a-z][^.]*\./i.test(text)) this.add(kind, text.split(".")[0]);
  }

  /** A name or token that one place gives away, as a home path does, is then known everywhere. */
  learn(text: string): void {
    for (const detector of DETECTORS.filter(({ kind }) => ["user", "host", "token"].includes(kind))) {
      for (const { start, end, kind } of rangesOf(text, detector)) this.add(kind, text.slice(start, end));
    }
  }

  learnVariables(variables: NodeJS.ProcessEnv): void {
    for (const [name, value = ""] of Object.entries(variables)) {
      if (SECRET_VARIABLE.test(name) && value.length >= MIN_TOKEN_LENGTH) this.add("token", value);
      else if (HOST_VARIABLE.test(name)) this.add("host", value);
      else if (/^(?:USER(?:NAME)?|LOGNAME|\w+_USER)$/.test(name)) this.add("user", value);
      else if (name === "HOME") this.add("path", value);
    }
  }

  /** The sender is usually the one who ran the program. */
  learnThisMachine(): void {
    this.learnVariables(process.env);
    this.add("host", hostname());
    try {
      this.add("path", homedir());
      this.add("user", userInfo().username);
    } catch {
      // A container's user often has no name.
    }
  }

  detectors(minLength: number): Detector[] {
    const kinds = new Set(this.texts.values());
    return [...kinds].flatMap((kind) => {
      const texts = [...this.texts].flatMap(([text, its]) => (its === kind && text.length >= minLength ? text : []));
      if (texts.length === 0) return [];
      if (kind === "path") return folderDetector(`(?:${texts.map(patternOf).join("|")})(?![\\w-])`);
      return { kind, pattern: new RegExp(anyOf(texts), "dg") };
    });
  }
}

export class Scrubber {
  /** How many secrets of each kind it has found. */
  readonly counts: Partial<Record<SecretKind, number>> = {};
  readonly #inText: Detector[];
  readonly #inBinary: Detector[];

  constructor(known: KnownSecrets) {
    this.#inText = [...known.detectors(0), ...DETECTORS];
    this.#inBinary = [...known.detectors(MIN_LENGTH_IN_BINARY), ...DETECTORS];
  }

  /** Puts `<host>`, `<token>` and so on in their place. Folders other than the system's go too. */
  text(original: string): string {
    const text = withFoldersJoined(original);
    let result = "";
    let done = 0;
    for (const { start, end, kind } of this.#counted(findSecrets(text, [...this.#inText, OTHER_FOLDER]))) {
      result += `${text.slice(done, start)}<${kind}>`;
      done = end;
    }
    return result + text.slice(done);
  }

  /** A text that is one path, which may have spaces in it. */
  path(path: string): string {
    return this.text(joinFolders(path));
  }

  /** Whether a flag or variable of this name holds a secret. */
  hidesValueOf(name: string): boolean {
    return SECRET_VARIABLE.test(name);
  }

  /** Masks a file's name, or a short file, as it is masked inside a long one. */
  mask(text: string): string {
    const bytes = Buffer.from(text);
    return masked(bytes, 0, findSecrets(bytes.toString("latin1"), this.#inText)).toString();
  }

  /**
   * Where the secrets in a file are. In a binary file, only its strings are searched. With `everyFolder` a text file
   * loses all folders but the system's, as the report does.
   */
  search(file: ByteSource, binary: boolean, onProgress?: (bytes: number) => void, everyFolder = false): SecretRange[] {
    const inText = everyFolder ? [...this.#inText, OTHER_FOLDER] : this.#inText;
    const ranges: SecretRange[] = [];
    for (let offset = 0; offset < file.size; offset += CHUNK_BYTES) {
      onProgress?.(offset);
      const from = Math.max(0, offset - OVERLAP_BYTES);
      const text = file.read(from, Math.min(file.size, offset + CHUNK_BYTES + OVERLAP_BYTES) - from).toString("latin1");
      for (const range of shifted(binary ? this.#inStrings(text) : findSecrets(text, inText), from)) {
        if (range.start >= offset && range.start < offset + CHUNK_BYTES) ranges.push(range);
      }
    }
    return this.#counted(ranges);
  }

  /** The same for the bytes that a JSON file holds as strings of hex digits. */
  searchHex(file: ByteSource): SecretRange[] {
    const ranges = [...readAll(file).toString("latin1").matchAll(HEX_STRING)].flatMap(({ 0: digits, index }) =>
      this.#inStrings(Buffer.from(digits, "hex").toString("latin1")).map(({ start, end, kind }) => {
        return { start: index + 2 * start, end: index + 2 * end, kind, inHex: true };
      }),
    );
    return this.#counted(ranges);
  }

  #inStrings(bytes: string): SecretRange[] {
    return [...bytes.matchAll(BINARY_STRING)].flatMap((run) => shifted(findSecrets(run[0], this.#inBinary), run.index));
  }

  #counted(ranges: SecretRange[]): SecretRange[] {
    for (const { kind } of ranges) this.counts[kind] = (this.counts[kind] ?? 0) + 1;
    return ranges;
  }
}

function shifted(ranges: SecretRange[], by: number): SecretRange[] {
  return ranges.map(({ start, end, kind }) => ({ start: start + by, end: end + by, kind }));
}

/** Overwrites with `x` at the same length, so that a core keeps its offsets, source compiles and JSON parses. */
function masked(chunk: Buffer, offset: number, ranges: SecretRange[]): Buffer {
  const copy = Buffer.from(chunk);
  for (const range of ranges) {
    const [start, end] = [Math.max(0, range.start - offset), Math.min(copy.length, range.end - offset)];
    if (range.inHex) {
      copy.fill((start + offset - range.start) % 2 ? "87" : "78", start, end);
      continue;
    }
    const hide = (text: string): string => (text.startsWith("\\u") ? "\\u0078" : text.length > 1 ? text : "x");
    copy.write(
      copy.toString("latin1", start, end).replace(/\\u[\da-f]{4}|\\[\\nt"]|[^\s/\\]/gi, hide),
      start,
      "latin1",
    );
  }
  return copy;
}

/** The file's bytes with those ranges masked. */
export function* maskedChunks(file: ByteSource, ranges: SecretRange[]): Generator<Buffer> {
  for (let offset = 0; offset < file.size; offset += CHUNK_BYTES) {
    const chunk = file.read(offset, Math.min(CHUNK_BYTES, file.size - offset));
    const inside = ranges.filter(({ start, end }) => end > offset && start < offset + chunk.length);
    yield inside.length > 0 ? masked(chunk, offset, inside) : chunk;
  }
}
