/** What `api` says of CUDA's names. */
import type { CauseText } from "./cause.js";

/** `library` is CUDA-X: cuBLAS, cuFFT and the rest. `device` is what only kernels call. */
export type ApiKind = "runtime" | "driver" | "library" | "device";

export interface Equivalent {
  name: string;
  library: string;
}

export interface WrapperDraft {
  /** Where it belongs in scale-library-wrappers, if that project has the library. */
  folder?: string;
  /** False when the arguments must be converted by hand. The text then holds an `#error`. */
  complete: boolean;
  text: string;
}

/** The first copy of a library on this machine's search paths. */
export interface InstalledCopy {
  path: string;
  exports: boolean;
}

export interface ApiEntry {
  name: string;
  /** `unknown` for a name with none of CUDA's prefixes. */
  kind: ApiKind | "unknown";
  library?: string;
  /** Whether the tables have it. One that they lack may be newer than they are. */
  listed: boolean;
  link?: string;
  header?: string;
  /** "CUDA 11.2". */
  added?: string;
  removed?: string;
  /** By SCALE's published lists, which cover only Runtime and Driver functions. */
  scale?: "present" | "missing";
  /** For a CUDA-X function: whether the last published scale-library-wrappers defines it. SCALE itself may be ahead. */
  wrapped?: boolean;
  equivalents: Equivalent[];
  /** As a header on this machine declares it. */
  prototype?: { text: string; path: string };
  /** In a scan of sources: how often it is used, and where first. */
  uses?: { count: number; file: string; line: number };
  /** A constant in capitals. Our tables keep no equivalents for those, though ROCm may have one. */
  constant?: true;
  installed?: InstalledCopy;
  /** Why a build on this machine would not find it, where that is proven. */
  cause?: CauseText;
  /** A draft, in Markdown, for SCALE's issue tracker. */
  report?: string;
  wrapper?: WrapperDraft;
}

export interface ApiResult {
  /** The program whose imports these are. */
  binary?: string;
  /** The source file or tree that uses these, and how many files were read. */
  sources?: { path: string; files: number };
  entries: ApiEntry[];
  notes: string[];
}
