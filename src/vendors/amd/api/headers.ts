/** Asks the headers of CUDA and ROCm on this machine, which may be newer than our tables. */
import { join } from "node:path";
import { filesUnder, type Host, listFolder, searchPath, tryReadText } from "../../../host/files.js";
import { rocmFolder } from "../installation.js";
import { type CudaName, symbolOf } from "./catalog.js";
import { toolkitFolders } from "./installed.js";
import { namesakesOf, rocmLibraryOf } from "./libraries.js";
import { type Prototype, prototypesIn } from "./prototypes.js";

export interface Declaration extends Prototype {
  name: string;
  path: string;
}

/** The libraries whose functions lie in other headers than those that start with the name of their `-l`. */
const STEMS: Record<string, string> = {
  cuda: "cuda.h",
  cudart: "cuda_runtime_api.h",
  "nvidia-ml": "nvml",
  nppc: "npp",
};

export class InstalledHeaders {
  readonly #folders: string[];
  readonly #read = new Map<string, Map<string, Declaration>>();

  constructor(host: Host) {
    const { env, root } = host;
    this.#folders = [
      ...searchPath(env.CPATH),
      ...toolkitFolders(host, ["include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"]),
      ...[rocmFolder(host), env.CONDA_PREFIX, join(root, "usr")].flatMap((home) => (home ? join(home, "include") : [])),
    ];
  }

  inCuda({ name, library }: CudaName): Declaration | undefined {
    if (!library.link) return undefined;
    const stem = STEMS[library.link] ?? library.link;
    const declared = this.#declaredIn(stem, (folder) => listFolder(folder).filter((file) => file.startsWith(stem)));
    return declared.get(symbolOf(name, (other) => declared.has(other)));
  }

  inRocm(name: string | undefined): Declaration | undefined {
    if (!name) return undefined;
    const library = rocmLibraryOf(name)?.name.toLowerCase();
    const filesIn = (folder: string) =>
      library ? filesUnder(join(folder, library)).map(({ path }) => join(library, path)) : ["hip/hip_runtime_api.h"];
    return this.#declaredIn(library ?? "hip", filesIn).get(name);
  }

  /** Adds the equivalents that ROCm has gained since the tables were made. */
  withEquivalents(found: CudaName): CudaName {
    const { row, name } = found;
    const namesakes = namesakesOf(name);
    const [hip, roc] = (["hip", "roc"] as const).map((key) => row?.[key] ?? this.inRocm(namesakes[key])?.name);
    if (hip === row?.hip && roc === row?.roc) return found;
    // The table's parameters are those of another function than the new equivalent.
    return { ...found, row: { ...row, hip, roc, ...(roc !== row?.roc && { theirs: undefined }) } };
  }

  /** The first folder that declares a name counts, so NVIDIA's headers fill the gaps of SCALE's. */
  #declaredIn(library: string, filesIn: (folder: string) => string[]): Map<string, Declaration> {
    const known = this.#read.get(library);
    if (known) return known;
    const declared = new Map<string, Declaration>();
    const paths = this.#folders.flatMap((folder) => filesIn(folder).map((file) => join(folder, file)));
    // rocRAND keeps megabytes of constants in headers.
    for (const path of new Set(paths.filter((each) => /(?<!precomputed|precalc|constants)\.h$/.test(each)))) {
      for (const [name, prototype] of prototypesIn(tryReadText(path) ?? ""))
        if (!declared.has(name)) declared.set(name, { ...prototype, name, path });
    }
    this.#read.set(library, declared);
    return declared;
  }
}
