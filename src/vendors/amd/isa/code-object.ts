/** AMDGPU code objects: their kernels, parameters and lines. */
import { decode } from "@msgpack/msgpack";
import * as v from "valibot";
import { type ByteSource, headOf } from "../../../formats/bytes.js";
import { declarationOf, functionName, parseDeclaration } from "../../../formats/demangle.js";
import { LineTable, type SourceLine } from "../../../formats/dwarf/lines.js";
import { Elf } from "../../../formats/elf/elf.js";
import { readNotes } from "../../../formats/elf/notes.js";
import { type ElfSymbol, functionAt, readSymbols } from "../../../formats/elf/symbols.js";
import { Count } from "../../../model/common.js";
import { InputError } from "../../../util/errors.js";
import { sole } from "../../../util/lists.js";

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
  parameters: { name?: string; type?: string; offset: number; size: number; isPointer: boolean }[];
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
  try {
    const bytes = headOf(note, MAX_METADATA_BYTES);
    return v.parse(Metadata, decode(bytes, { maxArrayLength: bytes.length, maxMapLength: bytes.length }));
  } catch {
    throw new InputError(`the kernel metadata of ${elf.source.name} is damaged`);
  }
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
      size: parameter[".size"],
      isPointer: parameter[".value_kind"] === "global_buffer",
    })),
    sharedBytes: kernel[".group_segment_fixed_size"],
    scratchBytes: kernel[".private_segment_fixed_size"],
    scalarRegisters: kernel[".sgpr_count"],
    vectorRegisters: kernel[".vgpr_count"],
  };
}

/** Addresses are the ELF file's own: a PC less the address at which the object was loaded. */
export class CodeObject {
  readonly size: number;
  /** "gfx90a". */
  readonly target: string | undefined;
  readonly kernels: KernelInfo[];
  readonly #elf: Elf;
  readonly #symbols: ElfSymbol[];

  constructor(source: ByteSource) {
    this.#elf = new Elf(source);
    const metadata = readMetadata(this.#elf);
    this.size = source.size;
    this.target = /gfx[\w-]*\w/.exec(metadata["amdhsa.target"] ?? "")?.[0];
    this.kernels = metadata["amdhsa.kernels"].map(kernelInfo);
    this.#symbols = [...readSymbols(this.#elf), ...readSymbols(this.#elf, "dynamicSymbols")];
  }

  functionAt(address: bigint): { name: string; symbol: string } | undefined {
    const symbol = functionAt(this.#symbols, address)?.name;
    return symbol ? { name: functionName(symbol), symbol } : undefined;
  }

  kernelAt(address: bigint): KernelInfo | undefined {
    const holder = this.functionAt(address)?.symbol;
    return this.kernels.find(({ symbol }) => symbol === holder);
  }

  /** `undefined` where overloads share the name. */
  kernelNamed(declaration: string): KernelInfo | undefined {
    const named = this.kernels.filter(({ name }) => name === parseDeclaration(declaration).name);
    return sole(named);
  }

  linesAt(address: bigint): SourceLine[] {
    return new LineTable(this.#elf).linesAt(address);
  }
}
