import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { memorySource } from "../../src/formats/bytes.js";
import { encodeNpy } from "../../src/formats/tensor/npy.js";
import type { StoredTensor } from "../../src/formats/tensor/tensor.js";

export function python(program: string, args: string[], cwd?: string): string {
  const done = spawnSync(program, ["-B", ...args], { cwd, encoding: "utf8", maxBuffer: 1 << 28 });
  if (done.status !== 0) throw new Error(`python exited ${done.status}: ${done.stderr}`);
  return done.stdout;
}

export function tensor(dtype: string, shape: number[], values: ArrayBufferView, name = "t"): StoredTensor {
  return {
    name,
    dtype,
    shape,
    data: memorySource(new Uint8Array(values.buffer, values.byteOffset, values.byteLength), name),
  };
}

export const floats = (shape: number[], values: ArrayLike<number>) =>
  tensor("float32", shape, Float32Array.from(values));

export function saveNpy(path: string, saved: StoredTensor): string {
  writeFileSync(path, Buffer.concat([...encodeNpy(saved)]));
  return path;
}

/** Seeded, in [0, 1). */
export function uniform(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export function normals(count: number, seed: number): Float32Array {
  const next = uniform(seed);
  return Float32Array.from(
    { length: count },
    () => Math.sqrt(-2 * Math.log(1 - next())) * Math.cos(2 * Math.PI * next()),
  );
}
