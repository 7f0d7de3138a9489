/** Classifies CUDA names, given one by one, imported by a program or used in sources. */

import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { arMembers, isAr } from "../formats/archive/ar.js";
import { type ByteSource, fileSource, headOf } from "../formats/bytes.js";
import { readDynamic } from "../formats/elf/dynamic.js";
import { Elf, ElfType, elfHeader } from "../formats/elf/elf.js";
import { readSymbols } from "../formats/elf/symbols.js";
import type { Host } from "../host/files.js";
import type { ApiEntry, ApiResult } from "../model/api.js";
import { checkList, checkPath, InputError, orElse } from "../util/errors.js";
import { type CudaName, catalog, isCovered, isSurelyCuda, lookUp, namesLike } from "../vendors/amd/api/catalog.js";
import { draftReport, entryOf } from "../vendors/amd/api/describe.js";
import { InstalledHeaders } from "../vendors/amd/api/headers.js";
import { InstalledLibraries } from "../vendors/amd/api/installed.js";
import { causeOf } from "../vendors/amd/api/judge.js";
import { draftWrapper } from "../vendors/amd/api/wrapper.js";
import { isScaleActive } from "../vendors/amd/installation.js";
import { SOURCE_FILE, usesIn } from "./sources.js";

const IDENTIFIER = /^[A-Za-z_]\w{0,200}$/;
const MAX_SIMILAR = 4;

export type ApiOptions = Partial<Host>;

/** What this machine has of CUDA, SCALE and ROCm. */
interface Installation {
  host: Host;
  libraries: InstalledLibraries;
  headers: InstalledHeaders;
}

function installationOf({ env = process.env, root = "/" }: ApiOptions, libraryFolders?: string[]): Installation {
  const host = { env, root };
  return { host, libraries: new InstalledLibraries(host, libraryFolders), headers: new InstalledHeaders(host) };
}

function credits(entries: ApiEntry[]): string[] {
  const { names, scale, wrappers } = catalog().credit;
  const sources = [names, scale, ...(entries.some(({ wrapped }) => wrapped !== undefined) ? [wrappers] : [])];
  return [`From ${sources.join("; ")}. Later releases may differ.`];
}

function inspect(found: CudaName, { host, libraries, headers }: Installation, spelling: "symbol" | "source"): ApiEntry {
  const entry = { ...entryOf(headers.withEquivalents(found)), listed: found.row !== undefined };
  const installed = libraries.copyFor(found, spelling);
  if (!installed) return entry;
  const toolchain = isScaleActive(host) ? "scale" : undefined;
  const cause = installed.exports
    ? undefined
    : causeOf({ stage: "link", names: [found], toolchain, installed: { [found.name]: installed } });
  return { ...entry, installed, ...(cause && { cause }) };
}

function draftsFor(listed: CudaName, { host, headers }: Installation): Partial<ApiEntry> {
  const found = headers.withEquivalents(listed);
  const [ours, theirs] = [headers.inCuda(found), headers.inRocm(found.row?.roc ?? found.row?.hip)];
  const wrapper = draftWrapper(found, { ...ours, ours: ours?.parameters, theirs: theirs?.parameters });
  return {
    ...(ours && {
      prototype: { text: `${ours.returns} ${ours.name}(${ours.parameters.join(", ")})`, path: ours.path },
    }),
    report: draftReport([found], /gfx\w+/.exec(host.env.SCALE_ENV ?? "")?.[0]),
    ...(wrapper && { wrapper }),
  };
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
  const installation = installationOf(options);
  const bare = names.map((name) => name.replace(/^[\s`'"‘]+|(?:@[\w@.-]+|\(\))?[\s`'"’,]*$/g, ""));
  const entries = [...new Set(bare)].map((name): ApiEntry => {
    if (!IDENTIFIER.test(name)) {
      throw new InputError(`"${name}" is not a C name. Give a program to \`api --scan\`, and a log to \`explain\``);
    }
    const found = lookUp(name);
    if (!found || (found.library.kind === "device" && !found.row)) {
      return { name, kind: "unknown", listed: false, equivalents: [] };
    }
    return { ...inspect(found, installation, "source"), ...draftsFor(found, installation) };
  });
  const unknown = entries.filter(({ listed, prototype }) => !listed && !prototype);
  return { entries, notes: [...new Set(unknown.flatMap(({ name }) => whyUnlisted(name) ?? [])), ...credits(entries)] };
}

/** The file itself, or a static library's objects. */
function elvesIn(source: ByteSource): Elf[] {
  const parts = isAr(source) ? arMembers(source) : [source];
  const elves = parts.filter((part) => elfHeader(headOf(part, 64))).map((part) => new Elf(part));
  if (elves.length === 0)
    throw new InputError(`${source.name} is not a Linux program, library or object file, nor C, C++ or CUDA source`);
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

function scanBinary(binary: string, options: ApiOptions): ApiResult {
  const elves = elvesIn(fileSource(binary));
  const imports = importsOf(elves);
  const found = [...imports]
    .sort()
    .flatMap((name) => lookUp(name) ?? [])
    .filter((each) => each.library.kind !== "device" && isSurelyCuda(each));
  const own = elves
    .flatMap((elf) => readDynamic(elf)?.searchPaths ?? [])
    .map((path) => path.replace(/\$\{?ORIGIN\}?/, dirname(resolve(binary))));
  const installation = installationOf(options, own);
  const entries = found.map((each) => inspect(each, installation, "symbol"));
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
    ...credits(entries),
  ];
  return { binary, entries, notes };
}

function scanSources(path: string, options: ApiOptions): ApiResult {
  const { used, files, unread } = usesIn(path);
  if (files === 0) throw new InputError(`${path} holds no C, C++, CUDA or HIP source that can be read`);
  const installation = installationOf(options);
  const entries = used.map(({ found, uses }) => ({ ...inspect(found, installation, "source"), uses }));
  const notes = [
    ...(unread.length > 0
      ? [`${unread[0]}${unread.length > 1 ? ` and ${unread.length - 1} more` : ""} could not be read.`]
      : []),
    "Every branch of an `#if` is counted. Names that macros paste together, and device functions, are not.",
    ...credits(entries),
  ];
  return { sources: { path, files }, entries, notes };
}

/** Every CUDA function that a source tree or file uses, or that a program, a library or an object file imports. */
export function scanApi(path: string, options: ApiOptions = {}): ApiResult {
  checkPath(path, "the path to scan");
  const stats = orElse(undefined, () => statSync(path));
  return stats && (stats.isDirectory() || SOURCE_FILE.test(path))
    ? scanSources(path, options)
    : scanBinary(path, options);
}
