/** Finds the copy of a CUDA library that a build here would use, and asks what it exports. */
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { memoize } from "es-toolkit/function";
import { fileSource } from "../../../formats/bytes.js";
import { Elf } from "../../../formats/elf/elf.js";
import { readSymbols } from "../../../formats/elf/symbols.js";
import { findProgram, type Host, listFolder, searchPath } from "../../../host/files.js";
import type { InstalledCopy } from "../../../model/api.js";
import { scaleLibraries } from "../installation.js";
import type { CudaName } from "./catalog.js";

/** Templates and inline functions. */
const HEADER_ONLY = /^(?:cudaOccupancyMaxPotential|cudaLaunchKernelEx$|cudaGetParameterBuffer|cublasLt\w+Init$)/;
const SYSTEM_FOLDERS = ["usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64", "usr/lib"];

/** These parts of each CUDA toolkit that a build here may use. */
export function toolkitFolders({ env, root }: Host, parts: string[]): string[] {
  const nvcc = findProgram("nvcc", env);
  const homes = [
    env.CUDA_HOME,
    env.CUDA_PATH,
    nvcc && dirname(dirname(realpathSync(nvcc))),
    join(root, "usr/local/cuda"),
  ];
  return homes.flatMap((home) => (home ? parts.map((part) => join(home, part)) : []));
}

function exportsOf(path: string): Set<string> | undefined {
  try {
    const symbols = readSymbols(new Elf(fileSource(path)), "dynamicSymbols");
    return new Set(symbols.filter(({ sectionIndex }) => sectionIndex !== 0).map(({ name }) => name));
  } catch {
    // A linker script or a broken link proves nothing.
    return undefined;
  }
}

export class InstalledLibraries {
  readonly #folders: string[];
  readonly #isScale: boolean;
  readonly #library = memoize((stem: string) => this.#search(`lib${stem}.so`));

  /** `first` holds the folders that the build or the program itself names. */
  constructor(host: Host, first: string[] = []) {
    const scale = scaleLibraries(host);
    const usual = [
      ...searchPath(host.env.LIBRARY_PATH),
      ...searchPath(host.env.LD_LIBRARY_PATH),
      ...toolkitFolders(host, ["lib64", "lib", "lib64/stubs"]),
    ];
    // Under SCALE, NVIDIA's copies are not linked, so what they export does not matter.
    this.#folders = [
      ...first,
      ...(scale ? [scale] : [...usual, ...SYSTEM_FOLDERS.map((part) => join(host.root, part))]),
    ];
    this.#isScale = scale !== undefined;
  }

  /**
   * `undefined` where no copy is installed, and for what no library exports: types and inline templates.
   * A symbol is exact, but a name in source may be a macro for a later ABI.
   */
  copyFor({ name, library, row }: CudaName, spelling: "symbol" | "source"): InstalledCopy | undefined {
    if (!library.link || row?.type || HEADER_ONLY.test(name) || library.name === "NPP") return undefined;
    const stems = [library.link, ...(this.#isScale && library.kind !== "library" ? ["redscale"] : [])];
    const copies = stems.flatMap((stem) => this.#library(stem) ?? []);
    const symbols = spelling === "symbol" ? [name] : [name, name.replace(/(_64)?$/, "_v2$1"), `${name}_v3`];
    const exporter = copies.find(({ exports }) => symbols.some((symbol) => exports.has(symbol)));
    const copy = exporter ?? copies[0];
    return copy && { path: copy.path, exports: exporter !== undefined };
  }

  #search(file: string) {
    for (const folder of this.#folders) {
      for (const name of listFolder(folder).filter((entry) => entry === file || entry.startsWith(`${file}.`))) {
        const exports = exportsOf(join(folder, name));
        if (exports) return { path: join(folder, name), exports };
      }
    }
    return undefined;
  }
}
