/** Classifies CUDA names, given one by one or imported by a program. */

import { dirname, resolve } from "node:path";
import { arMembers, isAr } from "../formats/archive/ar.js";
import { type ByteSource, fileSource, headOf } from "../formats/bytes.js";
import { readDynamic } from "../formats/elf/dynamic.js";
import { Elf, ElfType, elfHeader } from "../formats/elf/elf.js";
import { readSymbols } from "../formats/elf/symbols.js";
import type { Host } from "../host/files.js";
import type { ApiEntry, ApiResult } from "../model/api.js";
import { checkList, InputError } from "../util/errors.js";
import { type CudaName, catalog, isCovered, isSurelyCuda, lookUp, namesLike } from "../vendors/amd/api/catalog.js";
import { draftReport, entryOf } from "../vendors/amd/api/describe.js";
import { InstalledLibraries } from "../vendors/amd/api/installed.js";
import { causeOf } from "../vendors/amd/api/judge.js";
import { draftWrapper } from "../vendors/amd/api/wrapper.js";
import { isScaleActive } from "../vendors/amd/installation.js";

const IDENTIFIER = /^[A-Za-z_]\w{0,200}$/;
const MAX_SIMILAR = 4;

export type ApiOptions = Partial<Host>;

function hostOf({ env = process.env, root = "/" }: ApiOptions): Host {
  return { env, root };
}

function credit(): string {
  const { names, scale } = catalog().credit;
  return `From ${names} and ${scale}. Later releases may differ.`;
}

function inspect(found: CudaName, libraries: InstalledLibraries, host: Host, spelling: "symbol" | "source"): ApiEntry {
  const installed = libraries.copyFor(found, spelling);
  if (!installed) return entryOf(found);
  const toolchain = isScaleActive(host) ? "scale" : undefined;
  const cause = installed.exports
    ? undefined
    : causeOf({ stage: "link", names: [found], toolchain, installed: { [found.name]: installed } });
  return { ...entryOf(found), installed, ...(cause && { cause }) };
}

function whyUnlisted(name: string): string | undefined {
  const library = lookUp(name)?.library;
  if (library && !isCovered(library)) {
    return `The tables do not cover ${library.name}, so ROCm may have equivalents that are not shown.`;
  }
  const similar = namesLike(name).slice(0, MAX_SIMILAR);
  const spelling = similar.length > 0 ? `a slip for ${similar.join(" or ")}` : undefined;
  if (!library || library.kind === "device") return spelling && `${name} may be ${spelling}.`;
  return `${name} may be newer than the tables, or ${spelling ?? "misspelt"}.`;
}

/** Names are taken as error messages quote them too: `cublasSgemm_v2'`, "cudaMalloc()". */
export function classifyApi(names: string[], options: ApiOptions = {}): ApiResult {
  checkList(names, "the names");
  const host = hostOf(options);
  const libraries = new InstalledLibraries(host);
  const bare = names.map((name) => name.replace(/^[\s`'"‘]+|(?:@[\w@.-]+|\(\))?[\s`'"’,]*$/g, ""));
  const entries = [...new Set(bare)].map((name): ApiEntry => {
    if (!IDENTIFIER.test(name)) {
      throw new InputError(`"${name}" is not a C name. Give a program to \`api --scan\`, and a log to \`explain\``);
    }
    const found = lookUp(name);
    if (!found || (found.library.kind === "device" && !found.row)) {
      return { name, kind: "unknown", listed: false, equivalents: [] };
    }
    const wrapper = draftWrapper(found);
    const report = draftReport([found], /gfx\w+/.exec(host.env.SCALE_ENV ?? "")?.[0]);
    return { ...inspect(found, libraries, host, "source"), report, ...(wrapper && { wrapper }) };
  });
  const unlisted = entries.filter(({ listed }) => !listed).flatMap(({ name }) => whyUnlisted(name) ?? []);
  return { entries, notes: [...new Set(unlisted), credit()] };
}

/** The file itself, or a static library's objects. */
function elvesIn(source: ByteSource): Elf[] {
  const parts = isAr(source) ? arMembers(source) : [source];
  const elves = parts.filter((part) => elfHeader(headOf(part, 64))).map((part) => new Elf(part));
  if (elves.length === 0) throw new InputError(`${source.name} is not a Linux program, library or object file`);
  if (elves.some((elf) => elf.cutShort))
    throw new InputError(`${source.name} is cut short: its table of sections is lost`);
  return elves;
}

/** What one object of a static library takes from another is no import. */
function importsOf(elves: Elf[]): Set<string> {
  const symbols = elves.flatMap((elf) =>
    elf.header.type === ElfType.relocatable ? readSymbols(elf) : readSymbols(elf, "dynamicSymbols"),
  );
  const names = new Set(symbols.map(({ name }) => name));
  for (const { name, sectionIndex } of symbols) if (sectionIndex !== 0) names.delete(name);
  return names;
}

/** Every CUDA function that a program, a library or an object file imports. */
export function scanApi(binary: string, options: ApiOptions = {}): ApiResult {
  const elves = elvesIn(fileSource(binary));
  const imports = importsOf(elves);
  const found = [...imports]
    .sort()
    .flatMap((name) => lookUp(name) ?? [])
    .filter((each) => each.library.kind !== "device" && isSurelyCuda(each));
  const host = hostOf(options);
  const own = elves
    .flatMap((elf) => readDynamic(elf)?.searchPaths ?? [])
    .map((path) => path.replace(/\$\{?ORIGIN\}?/, dirname(resolve(binary))));
  const libraries = new InstalledLibraries(host, own);
  const hasStaticRuntime =
    elves.some((elf) => elf.sectionNamed(".nv_fatbin")) && !found.some(({ library }) => library.kind === "runtime");
  const notes = [
    ...(hasStaticRuntime
      ? [
          "The CUDA Runtime is linked in statically, which hides its calls. Scan the object files, or link with `-cudart shared`.",
        ]
      : []),
    ...(imports.has("dlsym") ? ["It calls dlsym, and functions that it finds that way are not listed."] : []),
    ...(elves.some((elf) => elf.sectionCount === 0)
      ? ["It has no table of sections, so its imports could not be read."]
      : []),
    credit(),
  ];
  return { binary, entries: found.map((each) => inspect(each, libraries, host, "symbol")), notes };
}
