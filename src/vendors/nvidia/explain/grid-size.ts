import type { Dim3 } from "../../../model/common.js";
import { type Grid, isOneBlock } from "../dump/device.js";
import type { LoadedKernel } from "../dump/fault.js";
import { decode } from "../isa/decode/decode.js";
import { INSTRUCTION_BYTES } from "../isa/instruction.js";

/** Synchronising a grid takes a fence and an atomic. */
function maySynchronise({ module: { cubin }, symbol }: LoadedKernel): boolean {
  const code = cubin.sectionBytes(`.text.${symbol.name}`) ?? Buffer.alloc(0);
  const instructions = Array.from({ length: code.length / INSTRUCTION_BYTES }, (_, at) =>
    decode(code, at * INSTRUCTION_BYTES, cubin.sm),
  );
  return (
    instructions.some(({ name }) => name === "MEMBAR") && instructions.some(({ memory }) => memory?.kind === "atomic")
  );
}

/** A core gives a cooperative launch one block, so that size is not believed of a kernel that may synchronise its grid. */
export function provenGridSize(grid: Grid | undefined, loaded: LoadedKernel | undefined): Dim3 | undefined {
  return isOneBlock(grid?.size) && loaded && maySynchronise(loaded) ? undefined : grid?.size;
}
