/** A module of GPU code: as it was built, or as a core holds it, with load addresses applied. */

import { memoize, once } from "es-toolkit/function";
import type { KernelCode, PlacedBytes } from "../../../execution/kernel-code.js";
import { type ByteSource, holds } from "../../../formats/bytes.js";
import { functionName } from "../../../formats/demangle.js";
import { DebugFunctions } from "../../../formats/dwarf/functions.js";
import { LineTable } from "../../../formats/dwarf/lines.js";
import { Elf, type ElfHeader, ElfType, EXECUTABLE, Machine, type Section } from "../../../formats/elf/elf.js";
import { type ElfSymbol, functionAt, readSymbols, SymbolType } from "../../../formats/elf/symbols.js";
import type { Frame } from "../../../model/common.js";
import { type KernelAttributes, readAttributes } from "./attributes.js";
import { linkedCode, withCodePlaced } from "./link.js";

const KERNEL_ENTRY = 0x10;
const VARIABLE_SECTIONS = [".nv.global", ".nv.global.init", ".nv.constant3"];
const COMPILER_DATA = /^(?:_?\$|__unnamed|__cudart|_ZTV|assert(?:Message|File|Func)|printfFormat)/;
/** nvcc puts a static function in a namespace that is named after its file. */
const FILE_NAMESPACE = /^_INTERNAL_\w+::/;
const FIRST_ABI_WITH_SHIFTED_SM = 8;

export function isCubin(header: ElfHeader | undefined): header is ElfHeader {
  return header?.machine === Machine.cuda && header.type !== ElfType.core;
}

/** A function that the compiler placed inside a kernel's section is named "$kernel$function". */
function displayName(symbol: string): string {
  const name = functionName(symbol.slice(symbol.startsWith("$") ? symbol.lastIndexOf("$") + 1 : 0));
  return name.replace(FILE_NAMESPACE, "");
}

export class Cubin implements KernelCode {
  readonly elf: Elf;
  #loadedCode: Section[] | undefined;
  readonly #linked = memoize((section: Section) => linkedCode(this.elf, section, this.symbols, this.isPlain));
  #symbols: ElfSymbol[] | undefined;
  readonly #lines = once(() => new LineTable(this.elf, { relocate: this.isPlain }));
  readonly #debugFunctions = once(() => new DebugFunctions(this.elf, { relocate: this.isPlain }));

  constructor(
    source: ByteSource,
    readonly image?: ByteSource,
    private readonly isPlain = false,
  ) {
    this.elf = new Elf(source);
  }

  /** A cubin as it was built. Its code takes its offset in the file as its address, and its variables have none. */
  static plain(image: ByteSource): Cubin {
    return new Cubin(withCodePlaced(image), image, true);
  }

  /** 90 for sm_90. */
  get sm(): number {
    const { abiVersion, flags } = this.elf.header;
    return (abiVersion >= FIRST_ABI_WITH_SHIFTED_SM ? flags >> 8 : flags) & 0xff;
  }

  get symbols(): ElfSymbol[] {
    this.#symbols ??= readSymbols(this.elf);
    return this.#symbols;
  }

  get kernels(): ElfSymbol[] {
    return this.symbols.filter(({ type, other }) => type === SymbolType.function && other & KERNEL_ENTRY);
  }

  /** The `__device__`, `__managed__` and `__constant__` variables, less the compiler's strings and empty tag objects. */
  get variables(): ElfSymbol[] {
    const sections = VARIABLE_SECTIONS.map((name) => this.elf.sectionNamed(name)?.index);
    return this.symbols.filter(
      ({ name, type, size, sectionIndex }) =>
        type !== SymbolType.section && size > 1 && sections.includes(sectionIndex) && !COMPILER_DATA.test(name),
    );
  }

  /** The section of code that is loaded at an address. Functions that never ran stay at address 0. */
  codeSectionAt(address: bigint): Section | undefined {
    this.#loadedCode ??= [...this.elf.sections()].filter(
      (section) =>
        section.flags & EXECUTABLE && section.address !== 0n && holds(this.elf.source, section.offset, section.size),
    );
    return this.#loadedCode.find((section) => address >= section.address && address - section.address < section.size);
  }

  codeAt(pc: bigint): PlacedBytes | undefined {
    const section = this.codeSectionAt(pc);
    const bytes = section && this.#linked(section);
    return bytes && { start: section.address, bytes };
  }

  /** The kernel whose section holds an address. A function that was compiled apart lies in no kernel. */
  kernelAt(address: bigint): ElfSymbol | undefined {
    return functionAt(this.#inSectionAt(address, this.kernels), address);
  }

  sectionBytes(name: string): Buffer | undefined {
    const section = this.elf.sectionNamed(name);
    return section && this.elf.bytes(section);
  }

  attributes(kernel: string): KernelAttributes | undefined {
    const bytes = this.sectionBytes(`.nv.info.${kernel}`);
    return bytes && readAttributes(bytes);
  }

  /** Only a build with `-G` has the parameters' names. */
  layoutOf(kernel: string): KernelAttributes | undefined {
    const [layout, names] = [this.attributes(kernel), this.#debugFunctions().parameterNames(kernel)];
    if (!layout || names?.length !== layout.parameters.length) return layout;
    return { ...layout, parameters: layout.parameters.map((slot, at) => ({ ...slot, name: names[at] })) };
  }

  framesAt(address: bigint): Frame[] {
    const outermost = functionAt(this.#inSectionAt(address, this.symbols), address)?.name;
    const places = this.#placesAt(address);
    return (places.length > 0 ? places : [{}]).map(({ inlinedFunction, file, line }, at, all) => {
      const inlined = at < all.length - 1;
      const symbol = inlined ? inlinedFunction : outermost;
      return {
        function: symbol ? displayName(symbol) : undefined,
        ...(line === undefined ? {} : { file, line }),
        ...(inlined ? { inlined } : {}),
      };
    });
  }

  /** `-lineinfo` keeps inlined calls in the line table, and `-G` in `.debug_info`. */
  #placesAt(address: bigint): { inlinedFunction?: string; file?: string; line?: number }[] {
    const table = this.#lines();
    const lines = table.linesAt(address);
    if (lines.length !== 1) return lines;
    const calls = this.#debugFunctions().inlinedCallsAt(address);
    const callSites = calls.map(({ lineTable, file = -1, line }) => ({ file: table.file(lineTable, file), line }));
    return [...lines, ...callSites].map((place, at) => ({ ...place, inlinedFunction: calls[at]?.symbol }));
  }

  #inSectionAt(address: bigint, symbols: ElfSymbol[]): ElfSymbol[] {
    const index = this.codeSectionAt(address)?.index;
    return symbols.filter(({ sectionIndex }) => sectionIndex === index);
  }
}
