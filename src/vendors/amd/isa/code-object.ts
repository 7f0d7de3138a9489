/** AMDGPU code objects: their kernels, parameters and lines. */

import { decode } from "@msgpack/msgpack";
import * as v from "valibot";
import type { KernelCode, Parameter, PlacedBytes } from "../../../execution/kernel-code.js";
import { type ByteSource, headOf } from "../../../formats/bytes.js";
import { declarationOf, functionName, parseDeclaration } from "../../../formats/demangle.js";
import { LineTable } from "../../../formats/dwarf/lines.js";
import { Elf } from "../../../formats/elf/elf.js";
import { readNotes } from "../../../formats/elf/notes.js";
import { type ElfSymbol, functionAt, readSymbols, SymbolType } from "../../../formats/elf/symbols.js";
import { Count, type Frame } from "../../../model/common.js";
import { InputError, orRefuse } from "../../../util/errors.js";
import { sole, uniqueBy } from "../../../util/lists.js";

const METADATA_NOTE = 32;
const MAX_METADATA_BYTES = 64 << 20;

const Metadata = v.object({
  "amdhsa.target": v.optional(v.string()),
  "amdhsa.kernels": v.array(
    v.object({
      ".name": v.string(),
      ".args": v.optional(
        v.array(
          v.object({
            ".name": v.optional(v.string()),
            ".type_name": v.optional(v.string()),
            ".offset": Count,
            ".size": Count,
            ".value_kind": v.string(),
          }),
        ),
      ),
      ".group_segment_fixed_size": Count,
      ".private_segment_fixed_size": Count,
      ".sgpr_count": Count,
      ".vgpr_count": Count,
    }),
  ),
});
type Metadata = v.InferOutput<typeof Metadata>;

export interface KernelInfo {
  name: string;
  symbol: string;
  parameters: Parameter[];
  sharedBytes: number;
  scratchBytes: number;
  scalarRegisters: number;
  vectorRegisters: number;
}

function readMetadata(elf: Elf): Metadata {
  const note = readNotes(elf).find(({ name, type }) => name === "AMDGPU" && type === METADATA_NOTE)?.description;
  if (!note) {
    throw new InputError(`${elf.source.name} has no kernel metadata: it is cut short, or older than code object 3`);
  }
  const bytes = headOf(note, MAX_METADATA_BYTES);
  const read = () => v.parse(Metadata, decode(bytes, { maxArrayLength: bytes.length, maxMapLength: bytes.length }));
  return orRefuse(read, () => `the kernel metadata of ${elf.source.name} is damaged`);
}

function kernelInfo(kernel: Metadata["amdhsa.kernels"][number]): KernelInfo {
  const { name, parameterTypes = [] } = declarationOf(kernel[".name"]);
  const own = (kernel[".args"] ?? []).filter((parameter) => !parameter[".value_kind"].startsWith("hidden_"));
  return {
    name,
    symbol: kernel[".name"],
    parameters: own.map((parameter, at) => ({
      name: parameter[".name"],
      // HIP's metadata has no types, but its symbols do.
      type: parameter[".type_name"] ?? (parameterTypes.length === own.length ? parameterTypes[at] : undefined),
      offset: parameter[".offset"],
      bytes: parameter[".size"],
      globalPointer: parameter[".value_kind"] === "global_buffer",
    })),
    sharedBytes: kernel[".group_segment_fixed_size"],
    scratchBytes: kernel[".private_segment_fixed_size"],
    scalarRegisters: kernel[".sgpr_count"],
    vectorRegisters: kernel[".vgpr_count"],
  };
}

/** Addresses are the ELF file's own: a PC less the address at which the object was loaded. */
export class CodeObject implements KernelCode {
  readonly size: number;
  /** "gfx90a". */
  readonly target: string | undefined;
  readonly metadata: KernelInfo[];
  readonly #elf: Elf;
  readonly #symbols: ElfSymbol[];

  constructor(source: ByteSource) {
    this.#elf = new Elf(source);
    const metadata = readMetadata(this.#elf);
    this.size = source.size;
    this.target = /gfx[\w-]*\w/.exec(metadata["amdhsa.target"] ?? "")?.[0];
    this.metadata = metadata["amdhsa.kernels"].map(kernelInfo);
    this.#symbols = uniqueBy(
      [...readSymbols(this.#elf), ...readSymbols(this.#elf, "dynamicSymbols")],
      ({ name, value }) => `${name} ${value}`,
    );
  }

  get kernels(): ElfSymbol[] {
    const symbols = new Set(this.metadata.map(({ symbol }) => symbol));
    return this.#symbols.filter(({ name }) => symbols.has(name));
  }

  /** Each kernel also has an object of its own, its descriptor. */
  get variables(): ElfSymbol[] {
    return this.#symbols.filter(({ name, type }) => type === SymbolType.object && !/\.kd$|^__hip_cuid/.test(name));
  }

  layoutOf(kernel: string | undefined): KernelInfo | undefined {
    return this.metadata.find(({ symbol }) => symbol === kernel);
  }

  codeAt(pc: bigint): PlacedBytes | undefined {
    const section = this.#elf.section(this.functionAt(pc)?.sectionIndex ?? -1);
    return section && { start: section.address, bytes: this.#elf.bytes(section) };
  }

  /** Inlined calls are not read, so the frame has the outermost function and the innermost line. */
  framesAt(pc: bigint): Frame[] {
    const [symbol, [place]] = [this.functionAt(pc)?.name, new LineTable(this.#elf).linesAt(pc)];
    return [{ function: symbol && functionName(symbol), ...(place && { file: place.file, line: place.line }) }];
  }

  functionAt(pc: bigint): ElfSymbol | undefined {
    return functionAt(this.#symbols, pc);
  }

  /** Undefined where overloads share the name. */
  kernelNamed(declaration: string): KernelInfo | undefined {
    return sole(this.metadata.filter(({ name }) => name === parseDeclaration(declaration).name));
  }
}
