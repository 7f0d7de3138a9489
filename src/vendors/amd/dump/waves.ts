/** Reads what ROCm's debug agent prints: for each wave, its registers and the code around its PC. */

import { areDifferent } from "../../../logs/process.js";
import type { LogLine } from "../../../logs/rule.js";
import { meaningOf, WAVE_HEADER } from "./stop-reasons.js";

/** A dump may hold every wave of the GPU, so only the first at each of a few PCs is kept whole. */
const MAX_STOPS = 32;
const MAX_WAVE_LINES = 8192;

const VECTOR_REGISTER = /^\s*([va]\d+): (\[0\] .*)/;
const REGISTER = /(\w+): ([0-9a-f]{8,16})\b/g;
const INSTRUCTION = /^\s*(?:=> )?(0x[0-9a-f]{1,16})(?: <[+-]\d+>)?:\s+(\S.*)/;
const SOURCE_LINE = /^(\d{1,8})(?: {1,7}(.*))?$/;
const MEMORY_ROW = /^\s*0x[0-9a-f]+:((?: +[0-9a-f]{8})+)\s*$/;

export interface Instruction {
  address: bigint;
  text: string;
  file?: string;
  line?: number;
  source?: string;
}

export interface Wave {
  header: LogLine;
  pc: bigint;
  reasons?: string;
  /** The kernel, demangled. Agents before August 2024 do not print it. */
  entry?: string;
  /** The function that holds the PC. */
  function?: string;
  codeObject?: { uri: string; loadedAt?: bigint };
  /** By name: one value, or one for each lane. */
  registers: Map<string, bigint[]>;
  /** The kernel's argument bytes, as 32-bit words. */
  argumentWords: number[];
  code: Instruction[];
}

/** The waves that stopped at one PC for one reason. */
export interface Stop {
  wave: Wave;
  count: number;
}

type Part = "registers" | "arguments" | "code" | "other";

class WaveReader {
  #part: Part = "other";
  #place: Omit<Instruction, "address" | "text"> = {};
  #lines = 0;

  constructor(readonly wave: Wave) {}

  read(text: string): void {
    if (++this.#lines > MAX_WAVE_LINES) return;
    const disassembly = /^\s*Disassembly(?: for function (.*))?:\s*$/.exec(text);
    if (disassembly) {
      this.wave.function = disassembly[1];
      this.#part = "code";
    } else if (/ registers:\s*$/.test(text)) this.#part = "registers";
    else if (text.includes("Global memory (kernarg segment")) this.#part = "arguments";
    else if (/Local memory content|End of disassembly/.test(text)) this.#part = "other";
    else if (this.#part === "registers") this.#readRegisters(text);
    else if (this.#part === "arguments") this.#readArguments(text);
    else if (this.#part === "code") this.#readCode(text);
  }

  #readRegisters(text: string): void {
    const [, vector, lanes = ""] = VECTOR_REGISTER.exec(text) ?? [];
    const value = (digits = "0") => BigInt(`0x${digits}`);
    if (vector)
      this.wave.registers.set(
        vector,
        [...lanes.matchAll(/\] ([0-9a-f]{8})\b/g)].map((lane) => value(lane[1])),
      );
    else for (const [, name = "", digits] of text.matchAll(REGISTER)) this.wave.registers.set(name, [value(digits)]);
  }

  #readArguments(text: string): void {
    const words = MEMORY_ROW.exec(text)?.[1]?.trim().split(/ +/) ?? [];
    this.wave.argumentWords.push(...words.map((word) => Number.parseInt(word, 16)));
  }

  #readCode(text: string): void {
    const { wave } = this;
    const [, address, instruction] = INSTRUCTION.exec(text) ?? [];
    const [, uri] = /^\s*code object: (.*\S)/.exec(text) ?? [];
    const [, loadedAt] = /^\s*loaded at: \[(0x[0-9a-f]{1,16})/.exec(text) ?? [];
    const [, line, source] = SOURCE_LINE.exec(text) ?? [];
    if (address && instruction) wave.code.push({ address: BigInt(address), text: instruction.trim(), ...this.#place });
    else if (uri) wave.codeObject = { uri };
    else if (loadedAt && wave.codeObject) wave.codeObject.loadedAt = BigInt(loadedAt);
    else if (line) {
      const known = source && !source.endsWith("No such file or directory.") ? source.trim() : undefined;
      // Line 0 is code that belongs to no line.
      this.#place = { file: this.#place.file, line: Number(line) || undefined, source: known };
    } else if (/^\S.*:$/.test(text)) this.#place = { file: text.slice(0, -1) };
  }
}

/** The stops of the first process in the log that has a faulting wave, in the order printed. */
export function readStops(lines: Iterable<LogLine>): Stop[] {
  const stops = new Map<string, Stop>();
  let owner: LogLine["process"];
  let reader: WaveReader | undefined;
  for (const line of lines) {
    if (areDifferent(owner, line.process)) continue;
    const header = line.text.includes("wave_") ? WAVE_HEADER.exec(line.text)?.groups : undefined;
    if (!header?.pc) {
      reader?.read(line.text);
      continue;
    }
    reader = undefined;
    if (!meaningOf(header.reasons)) continue;
    const key = `${header.pc} ${header.reasons}`;
    const known = stops.get(key);
    if (known) known.count++;
    else if (stops.size < MAX_STOPS) {
      const { pc, reasons, entry } = header;
      reader = new WaveReader({
        header: line,
        pc: BigInt(pc),
        reasons,
        entry,
        registers: new Map(),
        argumentWords: [],
        code: [],
      });
      stops.set(key, { wave: reader.wave, count: 1 });
      owner ??= line.process;
    }
  }
  return [...stops.values()];
}

/** A dump in which only the first faulting wave at each PC has more than its header, cut at `maxBytes`. */
export function withoutRepeats(lines: Iterable<{ text: string }>, maxBytes: number): { text: string; isCut: boolean } {
  const seen = new Set<string>();
  let [text, isWanted] = ["", true];
  for (const line of lines) {
    const header = line.text.includes("wave_") ? WAVE_HEADER.exec(line.text)?.groups : undefined;
    const faulted = header?.pc !== undefined && meaningOf(header.reasons) !== undefined;
    if (header?.pc) {
      const key = `${header.pc} ${header.reasons}`;
      isWanted = faulted && !seen.has(key) && seen.size < MAX_STOPS;
      if (isWanted) seen.add(key);
    }
    if (!isWanted && !faulted) continue;
    if (text.length + line.text.length >= maxBytes) return { text, isCut: true };
    text += `${line.text}\n`;
  }
  return { text, isCut: false };
}
