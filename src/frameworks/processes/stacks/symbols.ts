/** Between a process's addresses and the names in its libraries' files. */
import { memoize, once } from "es-toolkit/function";
import { fileSource } from "../../../formats/bytes.js";
import { functionName } from "../../../formats/demangle.js";
import { DebugFunctions } from "../../../formats/dwarf/functions.js";
import { LineTable } from "../../../formats/dwarf/lines.js";
import { Elf } from "../../../formats/elf/elf.js";
import { functionsAt, readSymbols } from "../../../formats/elf/symbols.js";
import type { Frame } from "../../../model/common.js";
import { orElse } from "../../../util/errors.js";
import { groupBy } from "../../../util/lists.js";
import { baseName } from "../../../util/paths.js";
import { hex } from "../../../util/units.js";
import type { NativeFrame } from "./file.js";
import { type Mapping, mappingAt } from "./memory.js";

const FIXED_EXECUTABLE = 2;
/** Reading more takes seconds, and such a library is seldom the user's. */
const MAX_LINE_TABLE_BYTES = 4 << 20;
const SYSTEM_HEADER = /^\/usr\/include\/|\/include\/c\+\+\/|\/site-packages\/.*\/include\//;
export const PYTHON_BINARY = /^(?:lib)?python[\d.]*[a-z]?(?:\.so.*)?$/;

const elfAt = (path: string): Elf => new Elf(fileSource(path));

/** What was added to the file's addresses when it was loaded. */
function biasOf(elf: Elf, mappings: Mapping[], { path, start }: Mapping): number {
  const first = mappings.findLast((other) => other.path === path && other.offset === 0 && other.start <= start);
  return elf.header.type === FIXED_EXECUTABLE ? 0 : (first?.start ?? 0);
}

const exportsOf = memoize((path: string) => {
  const defined = orElse([], () => readSymbols(elfAt(path), "dynamicSymbols")).filter((one) => one.sectionIndex > 0);
  return new Map(defined.map(({ name, value }) => [name, Number(value)]));
});

/** The address of a symbol that the mapped file exports. */
export function exportedAt(mappings: Mapping[], mapping: Mapping, name: string): number | undefined {
  const value = exportsOf(mapping.path).get(name);
  return value && value + biasOf(elfAt(mapping.path), mappings, mapping);
}

function linesOf(elf: Elf, library: string): LineTable | undefined {
  const size = elf.sectionNamed(".debug_line")?.size;
  return size && size <= MAX_LINE_TABLE_BYTES && !PYTHON_BINARY.test(library) ? new LineTable(elf) : undefined;
}

/** Code from a system header, such as `vector::at`, is placed at the user's line that it was inlined into. */
function ownCallSite(place: Frame, lines: LineTable, functions: () => DebugFunctions | undefined, address: bigint) {
  const isInHeader = ({ file = "" }: Frame) => SYSTEM_HEADER.test(file);
  const calls = isInHeader(place) ? (functions()?.inlinedCallsAt(address) ?? []) : [];
  const sites = calls.map(({ lineTable, file = -1, line }) => ({ file: lines.file(lineTable, file), line }));
  return sites.find((site) => site.file && !isInHeader(site));
}

/** Names are kept by file and offset, since all ranks load the same libraries. */
export class Symbols {
  readonly #known = new Map<string, NativeFrame>();

  /** Each address lies in its instruction: a caller's is one before where it returns to. */
  frames(mappings: Mapping[], addresses: number[]): Map<number, NativeFrame> {
    const places = [...new Set(addresses)].flatMap((address) => {
      const mapping = mappingAt(mappings, address);
      return mapping?.path
        ? { address, mapping, key: `${address - mapping.start + mapping.offset} ${mapping.path}` }
        : [];
    });
    const unknown = places.filter(({ key }) => !this.#known.has(key));
    for (const [path, inFile] of groupBy(unknown, ({ mapping }) => mapping.path)) {
      const library = baseName(path);
      for (const { key } of inFile) this.#known.set(key, { library });
      orElse(undefined, () => {
        const elf = elfAt(path);
        const offsets = inFile.map(({ address, mapping }) => address - biasOf(elf, mappings, mapping));
        const [names, lines] = [functionsAt(elf, offsets), linesOf(elf, library)];
        const isSmall = (elf.sectionNamed(".debug_info")?.size ?? 0) <= MAX_LINE_TABLE_BYTES;
        const functions = once(() => (isSmall ? new DebugFunctions(elf) : undefined));
        for (const [at, { key }] of inFile.entries()) {
          const [offset = 0, name] = [offsets[at], names[at]];
          const [place = {}] = lines?.linesAt(BigInt(offset)) ?? [];
          const { file, line } = (lines && ownCallSite(place, lines, functions, BigInt(offset))) ?? place;
          this.#known.set(key, { library, function: name && functionName(name), file, line, pc: hex(offset) });
        }
      });
    }
    return new Map(places.map(({ address, key }) => [address, this.#known.get(key) ?? {}]));
  }
}
