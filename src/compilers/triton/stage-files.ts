/** The files of Triton's cache and dump folders. Only its name tells one stage's MLIR from the next one's. */
import type { InputFile } from "../../platform/reader.js";

const MLIR = /^(?:#\w+ = |module\b|"builtin\.module")/m;
const ELF = /^\x7fELF/;

/** In the order in which they are made: extension, what it holds, and how it starts. */
export const STAGES: [string, string, RegExp][] = [
  ["source", "the front end's IR", MLIR],
  ["ttir", "Triton IR, optimised", MLIR],
  ["ttgir", "GPU IR, with layouts", MLIR],
  ["ttadapter", "Linalg IR, for bishengir-compile", MLIR],
  ["mlirbc", "the same as bytecode", /^ML\xefR/],
  ["bcmlir", "the same, read back", MLIR],
  ["npuir", "what bishengir-compile printed", /IR Dump|^module\b/m],
  ["llir", "LLVM IR", /^(?:; ModuleID|source_filename|target |define )/m],
  ["ptx", "PTX", /^\s*\.version \d/m],
  ["amdgcn", "AMD assembly", /\.amdgcn_target/],
  ["cubin", "NVIDIA machine code", ELF],
  ["sass", "the same, disassembled", /^Function:/m],
  ["hsaco", "AMD machine code", ELF],
  ["npubin", "Ascend machine code", ELF],
  ["json", "metadata, written last", /^\{"(?:hash|child_paths)": /],
];

/** "add.ttgir", or Triton-Ascend's "kernel.ttir.mlir". */
const NAME = /^(?<folder>.*?)(?<kernel>[^\\/]+?)\.(?<stage>[a-z]+)(?:\.mlir)?$/;

export function placeOf({ name }: InputFile): { folder: string; kernel: string; stage: string } {
  const { folder = "", kernel = "", stage = "" } = NAME.exec(name)?.groups ?? {};
  return { folder, kernel, stage };
}

export function isStageFile(file: InputFile): boolean {
  const { stage, folder } = placeOf(file);
  // A binary elsewhere belongs to a vendor's reader, and a scene's reproducer is no stage.
  const isInCache = /(?:^|[\\/])[\w-]{32,64}[\\/]$/.test(folder);
  const start = STAGES.find(([extension]) => extension === stage)?.[2];
  return (
    start !== undefined &&
    (start !== ELF || isInCache) &&
    folder !== "reproducer/" &&
    start.test(file.head.toString("latin1"))
  );
}
