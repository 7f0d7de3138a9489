import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { findingsInLog } from "../../../src/explain/explain.js";
import { memorySource } from "../../../src/formats/bytes.js";
import { fixture, scratch } from "../../support/cli.js";
import { tool } from "../../support/needs.js";

export const LLVM = {
  clang: tool("clang-14"),
  readobj: tool("llvm-readobj-14"),
  objdump: tool("llvm-objdump-14"),
  bundler: tool("clang-offload-bundler-14"),
};

export const findingsOf = (...lines: string[]) =>
  findingsInLog(memorySource(Buffer.from(`${lines.join("\n")}\n`), "log"));

export const output = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: "utf8" });

export function compileHip(...flags: string[]): string {
  const path = join(scratch(), "kernels.co");
  output(
    LLVM.clang!,
    "-x",
    "hip",
    "-nogpulib",
    "-nogpuinc",
    "-O2",
    ...flags,
    "-c",
    fixture("amd/kernels.hip"),
    "-o",
    path,
  );
  return path;
}

export const codeObjectFor = (target: string) =>
  compileHip(`--offload-arch=${target}`, "--cuda-device-only", "--no-gpu-bundle-output", "-g");

const LOADED_AT = 0x7f0000100000n;
const BAD_PAGE = 0x7f00aa000000n;
export const BAD_LANE = 5;
export const RUNTIME_LINE = `Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address 0x${BAD_PAGE.toString(16)}. Reason: Page not present or supervisor privilege.`;

/**
 * What the debug agent prints for `scatter` of a gfx90a object, stopped at its end, when one lane's store went astray.
 * The instructions are llvm-objdump's.
 */
export function waveDump(object: string, { waves = 1, stored = BAD_PAGE + 0x44n } = {}): string {
  const listing = output(LLVM.objdump!, "-d", "--mcpu=gfx90a", object).split("s_nop")[0]!;
  const code = [...listing.matchAll(/^\t(.*?) *\/\/ ([0-9A-F]+):/gm)].map(([, text, at]) => ({
    text,
    at: LOADED_AT + BigInt(`0x${at}`),
  }));
  const [entry, pc] = [code[0]!.at, code.at(-1)!.at];
  const word = (value: bigint) => BigInt.asUintN(32, value).toString(16).padStart(8, "0");
  const addresses = Array.from({ length: 64 }, (_, lane) =>
    lane === BAD_LANE ? stored : 0x7f0000400000n + 4n * BigInt(lane),
  );
  const vector = (shift: bigint) => addresses.map((address, lane) => `[${lane}] ${word(address >> shift)}`).join(" ");
  const wave = (id: number) => `--------------------------------------------------------
wave_${id}: pc=0x${pc.toString(16)} (kernel_code_entry=0x${entry.toString(16)} <scatter(float*, int const*, float, int)>, kernargs=0x7f0000300000) (stopped, reason: MEMORY_VIOLATION)

system registers:
          exec: 00000000000000ff           vcc: 0000000000000000

vector registers:
            v0: ${vector(0n)}
            v1: ${vector(32n)}

Global memory (kernarg segment, 24 bytes):
    0x7f0000300000: 00400000 00007f00 00500000 00007f00 3fc00000 fffffff8

Disassembly for function scatter(float*, int const*, float, int):
    code object: memory://42#offset=0x5000&size=${statSync(object).size}
    loaded at: [0x${LOADED_AT.toString(16)}-0x${(LOADED_AT + 0x4000n).toString(16)}]
${code.map(({ text, at }) => `${at === pc ? " => " : "    "}0x${at.toString(16)} <+${at - entry}>:    ${text}`).join("\n")}

End of disassembly.
`;
  return Array.from({ length: waves }, (_, index) => wave(index + 1)).join("\n");
}

/** A GPU core with one gfx90a and one queue, written from the layout in kfd_ioctl.h. */
export function gpuCore({ queueMask = 0n, agentMask = 0n }): Buffer {
  const description = Buffer.alloc(40 + 16 + 120 + 64);
  description.writeBigUInt64LE(1n, 0);
  description.writeBigUInt64LE(16n, 16);
  for (const [index, value] of [1, 120, 1, 64].entries()) description.writeUInt32LE(value, 24 + 4 * index);
  const [agent, queue] = [description.subarray(56), description.subarray(176)];
  agent.writeBigUInt64LE(agentMask);
  agent.writeUInt32LE(777, 56);
  agent.writeUInt32LE(0xc600, 60);
  agent.writeUInt32LE(90010, 88);
  queue.writeBigUInt64LE(queueMask);
  queue.writeUInt32LE(3, 40);
  queue.writeUInt32LE(777, 44);
  const head = Buffer.alloc(64 + 56 + 20);
  head.write("\x7fELF\x02\x01\x01\x40", "latin1");
  head.writeUInt16LE(4, 16);
  head.writeUInt16LE(224, 18);
  head.writeBigUInt64LE(64n, 32);
  head.writeUInt16LE(56, 54);
  head.writeUInt16LE(1, 56);
  head.writeUInt32LE(4, 64);
  head.writeBigUInt64LE(120n, 72);
  head.writeBigUInt64LE(BigInt(20 + description.length), 96);
  for (const [index, value] of [7, description.length, 33].entries()) head.writeUInt32LE(value, 120 + 4 * index);
  head.write("AMDGPU", 132);
  return Buffer.concat([head, description]);
}
