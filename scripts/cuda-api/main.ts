/**
 * Writes assets/cuda-api.json: `npx tsx scripts/cuda-api/main.ts HIPIFY SCALE_DOCS cufft.h hipfft.h`, given checkouts
 * of github.com/ROCm/HIPIFY and github.com/spectral-compute/scale-docs. The headers give the prototypes that HIPIFY's
 * tests lack. Update CREDIT's dates to those of the checkouts.
 */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { CatalogFile, Row } from "../../src/vendors/amd/api/catalog.js";
import { rocmLibraryOf } from "../../src/vendors/amd/api/libraries.js";
import { baseType, parseParameter } from "../../src/vendors/amd/api/parameters.js";
import { canForward, prototypesIn } from "./prototypes.js";

const CREDIT = {
  names: "HIPIFY's tables of October 2024 (Advanced Micro Devices, Inc., MIT licence)",
  scale: "SCALE's API lists of April 2026 (Spectral Compute, CC0)",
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

const [hipify, scaleDocs, ...headers] = process.argv.slice(2);
if (!hipify || !scaleDocs) throw new Error("usage: main.ts HIPIFY SCALE_DOCS [HEADER…]");
const read = (...parts: string[]) => readFileSync(join(...parts), "utf8");
const file: CatalogFile = { credit: CREDIT, types: {}, parameters: [], names: {} };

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

function intern(parameters: string[]): number[] {
  for (const parameter of parameters) if (!file.parameters.includes(parameter)) file.parameters.push(parameter);
  return parameters.map((parameter) => file.parameters.indexOf(parameter));
}

function addPrototype(row: Row, cuda: string[] | undefined, prototypes: Map<string, string[]>): void {
  const target = row.roc ?? row.hip ?? "";
  const [rocm, library] = [prototypes.get(target), rocmLibraryOf(target)];
  if (!cuda || !rocm || !library) return;
  const equivalents = (type: string) => [file.names[type]?.hip, file.names[type]?.roc].flatMap((name) => name ?? []);
  row.takes = intern(cuda);
  if (!canForward(cuda, rocm, equivalents)) {
    row.theirs = intern(rocm);
    return;
  }
  for (const [at, parameter] of cuda.entries()) {
    const [from = "", to = ""] = [parameter, rocm[at] ?? ""].map((text) => baseType(parseParameter(text)));
    if (/^(?:cu|__|lib)|Info_t$/.test(from)) file.types[library.name] = { ...file.types[library.name], [from]: to };
  }
}

for (const table of TABLES) addTable(read(hipify, "docs/tables", `${table}.md`));
for (const list of ["runtime", "driver"]) addScaleList(read(scaleDocs, `docs/manual/library/apidiff/api-${list}.md`));
const tests = join(hipify, "tests/unit_tests/synthetic/libraries");
const prototypes = new Map(
  [...readdirSync(tests).map((name) => join(tests, name)), ...headers].flatMap((path) => prototypesIn(read(path))),
);
for (const [name, row] of Object.entries(file.names)) {
  addPrototype(row, prototypes.get(name.replace(/(_64)?$/, "_v2$1")) ?? prototypes.get(name), prototypes);
}
// A constant's equivalents would double the file, and no wrapper is drafted for one.
for (const [name, row] of Object.entries(file.names)) {
  if (row.type && name === name.toUpperCase()) Object.assign(row, { hip: undefined, roc: undefined });
}
writeFileSync("assets/cuda-api.json", `${JSON.stringify(file).replaceAll('},"', '},\n"')}\n`);
