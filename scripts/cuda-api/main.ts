/**
 * Writes assets/cuda-api.json from checkouts of github.com/ROCm/HIPIFY and of scale-docs and scale-library-wrappers in
 * github.com/spectral-compute, a folder of CUDA-X's and NCCL's headers, and ROCm's `include`. Update CREDIT to match.
 */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { filesUnder } from "../../src/host/files.js";
import { type CatalogFile, type Row, symbolOf } from "../../src/vendors/amd/api/catalog.js";
import { cudaLibraryOf, namesakesOf, rocmLibraryOf } from "../../src/vendors/amd/api/libraries.js";
import { type Prototype, prototypesIn } from "../../src/vendors/amd/api/prototypes.js";
import { wrappedNames } from "./wrapped.js";

const CREDIT = {
  names: "HIPIFY's tables and ROCm's headers of October 2024 (Advanced Micro Devices, Inc.)",
  scale: "SCALE's API lists of April 2026 (Spectral Compute, CC0)",
  wrappers: "scale-library-wrappers 1.2.0, of November 2024",
};
const TABLES = [
  "CUDA_Runtime_API_functions_supported_by_HIP",
  "CUDA_Driver_API_functions_supported_by_HIP",
  "CUDA_RTC_API_supported_by_HIP",
  "CUDA_Device_API_supported_by_HIP",
  "CUBLAS_API_supported_by_HIP_and_ROC",
  "CUDNN_API_supported_by_HIP_and_MIOPEN",
  "CUFFT_API_supported_by_HIP",
  "CURAND_API_supported_by_HIP_and_ROC",
  "CUSOLVER_API_supported_by_HIP_and_ROC",
  "CUSPARSE_API_supported_by_HIP_and_ROC",
];
/** Of the device functions, those that no C library or program has too. */
const DISTINCTIVE = /^(?:__|atomic|cu|CU|nv|NV|lib)/;

const [hipify, scaleDocs, wrappers, cudaInclude, rocmInclude] = process.argv.slice(2);
if (!hipify || !scaleDocs || !wrappers || !cudaInclude || !rocmInclude)
  throw new Error("usage: main.ts HIPIFY SCALE_DOCS WRAPPERS CUDA_INCLUDE ROCM_INCLUDE");
const read = (...parts: string[]) => readFileSync(join(...parts), "utf8");
const file: CatalogFile = { credit: CREDIT, parameters: [], names: {} };

function addTable(text: string): void {
  for (const section of text.split(/^## /m)) {
    const isType = /^.*\btypes\b/i.test(section);
    for (const line of section.split("\n").filter((row) => row.startsWith("|`"))) {
      const cells = line.split("|").map((cell) => cell.replace(/[`\s]/g, "") || undefined);
      const [, name = "", added, , , removed, hip, , , , hipRemoved, , roc, , , , rocRemoved] = cells;
      if (!DISTINCTIVE.test(name) || file.names[name]) continue;
      // hipDNN has been withdrawn.
      const current = {
        hip: hipRemoved || hip?.match(/^hipdnn/i) ? undefined : hip,
        roc: rocRemoved ? undefined : roc,
      };
      file.names[name] = { ...(isType && { type: 1 }), added, removed, ...current };
    }
  }
}

/** A line that starts with `-` is missing. An overload that is present makes the name present. */
function addScaleList(text: string): void {
  for (const [, mark, name = ""] of text.matchAll(/^([- ])(?!__device__|typedef|#).*?\b(cu(?:da)?[A-Z]\w+)\(/gm)) {
    const row = file.names[name] ?? {};
    file.names[name] = { ...row, scale: mark === " " || row.scale === 1 ? 1 : 0 };
  }
}

/** HIPIFY does not cover NCCL, whose types and constants RCCL shares. */
function addNccl(nccl: string, rccl: string): void {
  const namesIn = (text: string) => new Set(text.replace(/\/\*[\s\S]*?\*\/|\/\/.*/g, "").match(/\bnccl[A-Z]\w*/g));
  const [functions, shared] = [prototypesIn(nccl), namesIn(rccl)];
  for (const name of namesIn(nccl))
    file.names[name] = { ...(!functions.has(name) && { type: 1 }), roc: shared.has(name) ? name : undefined };
}

function intern({ parameters }: Prototype): number[] {
  for (const parameter of parameters) if (!file.parameters.includes(parameter)) file.parameters.push(parameter);
  return parameters.map((parameter) => file.parameters.indexOf(parameter));
}

function declaredUnder(folder: string): Map<string, Prototype> {
  const headers = filesUnder(folder).filter(({ path }) => path.endsWith(".h"));
  return new Map(headers.flatMap(({ path }) => [...prototypesIn(read(folder, path))]));
}

/** HIPIFY's tests quote each vendor's prototype in a comment. They have cuDNN's, and those that CUDA has dropped. */
function quotedUnder(folder: string): Map<string, Prototype> {
  const quotes = readdirSync(folder).flatMap((name) => read(folder, name).match(/(?<=\/\/ [A-Z]+: ).*;/g) ?? []);
  return prototypesIn(quotes.join("\n"));
}

for (const table of TABLES) addTable(read(hipify, "docs/tables", `${table}.md`));
for (const list of ["runtime", "driver"]) addScaleList(read(scaleDocs, `docs/manual/library/apidiff/api-${list}.md`));
addNccl(read(cudaInclude, "nccl.h"), read(rocmInclude, "rccl/rccl.h"));
const [cuda, rocm, wrapped] = [declaredUnder(cudaInclude), declaredUnder(rocmInclude), wrappedNames(wrappers)];
const prototypes = new Map([...quotedUnder(join(hipify, "tests/unit_tests/synthetic/libraries")), ...cuda, ...rocm]);
const isInLibrary = (name: string) => cudaLibraryOf(name)?.kind === "library";
for (const name of [...cuda.keys()].filter(isInLibrary)) file.names[name] ??= {};

function addFunction(name: string, row: Row): void {
  const symbol = symbolOf(name, (other) => other in file.names);
  if (wrapped.has(symbol)) row.wrapped = 1;
  const namesakes = namesakesOf(name);
  for (const key of ["hip", "roc"] as const) if (rocm.has(namesakes[key] ?? "")) row[key] ??= namesakes[key];
  const target = row.roc ?? row.hip ?? "";
  const [ours, theirs] = [prototypes.get(symbol), prototypes.get(target)];
  if (!rocmLibraryOf(target) || target === name) return;
  if (ours && !/^cu\w+(?:Status_t|Result)$/.test(ours.returns)) row.returns = ours.returns;
  Object.assign(row, { takes: ours && intern(ours), theirs: theirs && intern(theirs) });
}

for (const [name, row] of Object.entries(file.names)) {
  if (!row.type && isInLibrary(name)) addFunction(name, row);
  // A constant's equivalents would double the file, and no wrapper is drafted for one.
  if (row.type && name === name.toUpperCase()) Object.assign(row, { hip: undefined, roc: undefined });
}
writeFileSync("assets/cuda-api.json", `${JSON.stringify(file).replaceAll('},"', '},\n"')}\n`);
