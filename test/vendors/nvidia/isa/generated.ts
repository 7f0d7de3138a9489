/** Interprets a generated kernel with the launch of scripts/sass/launch.cu. */
import type { Cubin } from "../../../../src/vendors/nvidia/isa/cubin.js";
import { Budget } from "../../../../src/vendors/nvidia/isa/emulator/budget.js";
import { Emulator, type Watcher } from "../../../../src/vendors/nvidia/isa/emulator/emulator.js";
import { EmulatedLaunch } from "../../../../src/vendors/nvidia/isa/emulator/launch.js";
import { Program } from "../../../../src/vendors/nvidia/isa/emulator/program.js";
import { lanesOf, type MemoryAccess } from "../../../../src/vendors/nvidia/isa/emulator/value.js";
import type { Warp } from "../../../../src/vendors/nvidia/isa/emulator/warp.js";
import { loadKernel } from "./cubins.js";

const [INPUT, OUTPUT] = [0x7f00_ffff_fe00n, 0x7f20_0000_0000n];
const BUFFER_BYTES = 1024;

/** What launch.cu writes. */
export function parseResults(bytes: Buffer) {
  const part = (index: number) => bytes.subarray(index * BUFFER_BYTES, (index + 1) * BUFFER_BYTES);
  const outputs = Array.from({ length: bytes.length / BUFFER_BYTES - 1 }, (_, at) => [
    ...new BigUint64Array(Uint8Array.from(part(at + 1)).buffer),
  ]);
  return { input: part(0), outputs };
}

/** Each thread's result; undefined where the interpreter does not know it. */
export function interpret(cubin: Cubin, seed: number, input: Buffer, watcher: Watcher = {}): (bigint | undefined)[] {
  const kernel = loadKernel(cubin, `k${seed}`);
  const scalars = Buffer.from(BigInt64Array.of(INPUT, OUTPUT, 1234567n, -0x123456789abn).buffer);
  const launch = new EmulatedLaunch(new Program(kernel.sm, kernel.codeAt), {
    ...kernel,
    grid: [1, 2, 1],
    blockDim: [16, 4, 1],
    parameterBytes: Buffer.concat([scalars, input.subarray(0, 32)]),
    read(address, bytes) {
      const at = Number(address - INPUT);
      return at >= 0 && at + bytes <= input.length ? input.subarray(at, at + bytes) : undefined;
    },
  });
  const results = new Array(BUFFER_BYTES / 8).fill(undefined);
  const onAccess = (access: MemoryAccess, warp: Warp) => {
    if (access.use.kind !== "write") return false;
    const data = access.step.instruction.inputs.map((operand) => warp.operand(operand));
    for (const lane of lanesOf(access.enabled & access.known & ~access.doubtful)) {
      const at = Number(access.exactAddress(lane) - OUTPUT);
      const words = data.map((value) => value.at(lane));
      if (at < 0 || at >= BUFFER_BYTES || words.includes(undefined)) continue;
      results[at / 8] = (BigInt(words[1]! >>> 0) << 32n) | BigInt(words[0]! >>> 0);
    }
    return false;
  };
  for (const y of [0, 1]) {
    const options = { watcher: { ...watcher, onAccess } };
    new Emulator(launch, new Budget(Number.POSITIVE_INFINITY)).run({ ...options, block: [0, y, 0] });
  }
  return results;
}
