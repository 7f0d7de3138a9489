/** What is known of each CUDA name. scripts/cuda-api writes the file that this reads. */
import { readFileSync } from "node:fs";
import { packagePath } from "../../../host/installation.js";
import { type CudaLibrary, cudaLibraryOf } from "./libraries.js";

export interface Row {
  /** A type or a constant, not a function. */
  type?: 1;
  /** Releases of CUDA; for cuDNN, its own. */
  added?: string;
  removed?: string;
  hip?: string;
  roc?: string;
  /** Whether SCALE's lists have it. They cover only Runtime and Driver functions. */
  scale?: 0 | 1;
  /** scale-library-wrappers defines it. */
  wrapped?: 1;
  /** Where that is not the library's status. */
  returns?: string;
  /** Its parameters, as indexes into the file's. */
  takes?: number[];
  /** Those of `roc`, or else of `hip`. */
  theirs?: number[];
}

export interface CatalogFile {
  credit: { names: string; scale: string; wrappers: string };
  parameters: string[];
  names: Record<string, Row>;
}

export interface CudaName {
  name: string;
  library: CudaLibrary;
  /** Absent for a name that only has the library's prefix. */
  row?: Row;
}

let loaded: CatalogFile | undefined;
let families: Set<string> | undefined;

export function catalog(): CatalogFile {
  loaded ??= JSON.parse(readFileSync(packagePath("assets", "cuda-api.json"), "utf8")) as CatalogFile;
  return loaded;
}

export function rowOf(name: string): Row | undefined {
  const { names } = catalog();
  return Object.hasOwn(names, name) ? names[name] : undefined;
}

/** Headers rename functions with macros: `_ptsz` and `_ptds` for per-thread streams, `_v2` for a new ABI. */
export function lookUp(name: string): CudaName | undefined {
  const library = cudaLibraryOf(name);
  if (!library) return undefined;
  const plain = name.replace(/_pt(?:sz|ds)$/, "");
  const [own, unversioned] = [rowOf(plain), rowOf(plain.replace(/_v2$/, ""))];
  // A later ABI came in a later release than its function did.
  const row = own ? { scale: unversioned?.scale, ...own } : unversioned && { ...unversioned, added: undefined };
  return { name, library, row };
}

/** cublas_v2.h renames cublasSgemm to cublasSgemm_v2, and that is the symbol that programs import. */
export function symbolOf(name: string, isKnown = (other: string) => rowOf(other) !== undefined): string {
  const renamed = name.replace(/(_64)?$/, "_v2$1");
  return name.startsWith("cublas") && isKnown(renamed) ? renamed : name;
}

/** Whether one letter was added, dropped or changed, or only the case. */
function isSlipOf(typed: string, name: string): boolean {
  const [a, b] = [typed.toLowerCase(), name.toLowerCase()];
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  const rest = Math.max(a.length, b.length) - same - 1;
  return rest <= 0 || (rest <= Math.min(a.length, b.length) - same && a.slice(-rest) === b.slice(-rest));
}

export function namesLike(typed: string): string[] {
  return Object.keys(catalog().names).filter((name) => isSlipOf(typed, name));
}

export function isCovered(library: CudaLibrary): boolean {
  return Object.keys(catalog().names).some((name) => library.prefix.test(name));
}

/** "cudaGraph" for cudaGraphExecUpdate, "CU_DEVICE" for CU_DEVICE_ATTRIBUTE_…. */
function familyOf(name: string): string {
  return /^(?:[A-Z]+_[A-Z0-9]+|_*[a-z]+[A-Z][a-z]+|CU[a-z]+)/.exec(name)?.[0] ?? name;
}

/** Programs call their own variables and functions `cudaStatus` or `cudaRender`, so the prefix alone proves little. */
export function isSurelyCuda({ name, library, row }: CudaName): boolean {
  if (row || /^__cuda/.test(name)) return true;
  if (library.kind === "device") return false;
  families ??= new Set(Object.keys(catalog().names).map(familyOf));
  return library.kind === "library" || (families.has(familyOf(name)) && familyOf(name) !== name.replace(/\d+$/, ""));
}
