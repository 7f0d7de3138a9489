/** One fault, at each level: a gather whose `indices[37]` is 900000000, over a table of 16 rows. */
import { join } from "node:path";
import { writeFile } from "../files.js";
import { type CoreContents, coreBytes } from "./core-writer.js";
import { type DumpContents, dumpBytes } from "./dump-writer.js";
import { asPlog, copyInfo, faultMessages, KERNEL, type LoggedFault, loadMessages, START } from "./plog-writer.js";

export const TABLE = Float32Array.from({ length: 16 * 8 }, (_, at) => at / 4);
export const INDICES = BigInt64Array.from({ length: 64 }, (_, at) => BigInt(at === 37 ? 900000000 : at % 16));
export const OUTPUT = new Float32Array(64 * 8).fill(1.5);
export const TILING = BigInt64Array.of(16n, 8n, 64n);
const ADDRESSES = [0x12c200000000n, 0x12c200001000n, 0x12c200002000n, 0x12c100000020n] as const;
const IMAGE = START - 0x100n;
const STAMP = "20260105093010200";

export const DUMP_NAMES = {
  brief: `exception_info.2.7.${STAMP}`,
  norm: `aclnnEmbedding_0_L0.GatherV2AiCore.7.${STAMP}`,
  detail: `${KERNEL}.2.7.${STAMP}.core`,
};

const tensor = (name: string, dtype: string, index = 0) => ({ name, index, dtype, format: "ND", shape: [-2] });
const KERNEL_JSON = JSON.stringify({
  binFileName: KERNEL.replace(/_900$/, ""),
  kernelName: KERNEL.replace(/_900$/, ""),
  supportInfo: { inputs: [tensor("x", "float32"), tensor("indices", "int64", 1)], outputs: [tensor("y", "float32")] },
});

const LOADED = [TABLE, INDICES, OUTPUT, TILING].flatMap((data, slot) =>
  loadMessages(slot, [2, 2, 3, 7][slot] ?? 0, ADDRESSES[slot] ?? 0n, data.byteLength),
);
const ARGUMENTS = `[AIC_INFO] args(0 to 4) after execute:${ADDRESSES.map((address) => `0x${address.toString(16)}`).join(", ")}, `;

export const GATHER_DUMPS: Record<"brief" | "norm", DumpContents> = {
  brief: {
    inputs: [
      { data: TABLE, shape: [16, 8] },
      { data: INDICES, shape: [64], slot: 1 },
      { data: TILING, kind: "tiling", slot: 3 },
    ],
    outputs: [{ data: OUTPUT, shape: [64, 8], slot: 2 }],
    log: [ARGUMENTS, ...LOADED].join("\n"),
  },
  norm: {
    name: "GatherV2AiCore",
    inputs: [
      { data: TABLE, type: "float32", shape: [16, 8] },
      { data: INDICES, type: "int64", shape: [64], slot: 1 },
    ],
    outputs: [{ data: OUTPUT, type: "float32", shape: [64, 8], slot: 2 }],
    attributes: { batch_dims: "0" },
  },
};

export function gatherCore(failedAt = 0x3f8): CoreContents {
  const info = copyInfo(START + BigInt(failedAt));
  return {
    kernel: KERNEL,
    json: KERNEL_JSON,
    regions: [
      { kind: "arguments", address: 0x12c100000000n, data: BigUint64Array.from(ADDRESSES) },
      { kind: "input", address: ADDRESSES[0], data: TABLE, shape: [16, 8] },
      { kind: "input", address: ADDRESSES[1], data: INDICES, shape: [64] },
      { kind: "output", address: ADDRESSES[2], data: OUTPUT, shape: [64, 8] },
      { kind: "tiling", address: ADDRESSES[3], data: TILING },
      { kind: "stack", address: 0x12c300000000n, data: BigUint64Array.of(0n, 7n, START + 0x10n), core: 30 },
      { kind: "image", address: IMAGE, data: Buffer.alloc(64) },
    ],
    cores: [
      { number: 29, registers: [[64, START + 0x40n]] },
      {
        number: 30,
        registers: [
          [0, 900000000n],
          [1, null],
          [64, START + 0x480n],
          [0x700, 0x800000n],
          [0x730, info & 0xffffffffn],
          [0x734, info >> 32n],
        ],
        buffers: { UB: Buffer.alloc(256, 9) },
      },
    ],
  };
}

/** Lays out what CANN leaves, as `extra-info/data-dump/0/` and `log/debug/plog/`. `more` are further log messages. */
export function writeAscendFolder(
  folder: string,
  level: keyof typeof DUMP_NAMES = "norm",
  fault: LoggedFault = {},
  more: string[] = [],
) {
  const dumps = join(folder, "extra-info/data-dump/0");
  const dump = writeFile(
    join(dumps, DUMP_NAMES[level]),
    level === "detail" ? coreBytes(gatherCore()) : dumpBytes(GATHER_DUMPS[level]),
  );
  const json = writeFile(join(dumps, `${KERNEL.replace(/_900$/, "")}.json`), KERNEL_JSON);
  const saved =
    level === "detail" ? `Save dump file ${dump}` : `[Dump][Exception] dump exception to file, file: ${dump}`;
  const loaded = level === "norm" ? LOADED.slice(0, -3) : LOADED;
  const launch = "tilingKey = 900, print 1 Times totalLen=(4*8), argsSize=32, blockDim=8";
  const messages = [...faultMessages(fault), ARGUMENTS, launch, ...loaded, saved, ...more];
  return {
    folder,
    dump,
    json,
    plog: writeFile(join(folder, "log/debug/plog/plog-4242_20260105093010100.log"), asPlog(messages)),
  };
}
