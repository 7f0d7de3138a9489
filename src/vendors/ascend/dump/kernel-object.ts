/** A kernel's `.o`: a function for each tiling key, and source lines if it was built with `-g`. */
import type { ByteSource } from "../../../formats/bytes.js";
import { functionName } from "../../../formats/demangle.js";
import { LineTable } from "../../../formats/dwarf/lines.js";
import { Elf } from "../../../formats/elf/elf.js";
import { type ElfSymbol, functionAt, readSymbols, SymbolType } from "../../../formats/elf/symbols.js";
import type { Frame } from "../../../model/common.js";

export class KernelObject {
  readonly #elf: Elf;
  readonly #functions: ElfSymbol[];
  #lines: LineTable | undefined;

  constructor(readonly source: ByteSource) {
    this.#elf = new Elf(source);
    this.#functions = readSymbols(this.#elf).filter(({ type }) => type === SymbolType.function);
  }

  /** A mixed kernel has one entry for cube cores and one for vector cores, and the log names only the first. */
  entry(kernel: string, core?: "cube" | "vector"): ElfSymbol | undefined {
    const half = `${kernel.replace(/_mix_ai[cv]$/, "")}_mix_ai${core === "vector" ? "v" : "c"}`;
    const named = (wanted: string) => this.#functions.find(({ name }) => name === wanted);
    return named(half) ?? (core && kernel.includes("_mix_ai") ? undefined : named(kernel));
  }

  /** Undefined for an address in no function. */
  frameAt(address: bigint, section?: number): Frame | undefined {
    const candidates = this.#functions.filter(({ sectionIndex }) => section === undefined || sectionIndex === section);
    const symbol = functionAt(candidates, address);
    if (!symbol) return undefined;
    this.#lines ??= new LineTable(this.#elf);
    const [{ file, line } = {}] = this.#lines.linesAt(address, symbol.sectionIndex);
    return { function: functionName(symbol.name), ...(file && line && { file, line }) };
  }
}
