/** Writes the `*.core` of the detail level, from the runtime's struct layouts and with none of the reader's code. */
import { bytesOf } from "./dump-writer.js";

const KINDS = { input: 2, output: 3, workspace: 4, tiling: 7, arguments: 101, stack: 102, image: 103 };
const BUFFERS = { L0A: 1, L0B: 2, L0C: 3, UB: 4, L1: 5 };

export interface CoreContents {
  /** The runtime's number: 5 for the A2, 15 for the 950. */
  chip?: number;
  device?: number;
  kernel: string;
  regions: {
    kind: keyof typeof KINDS;
    address: bigint;
    data: ArrayBufferView;
    shape?: number[];
    core?: number;
    unreadable?: boolean;
  }[];
  /** `number` counts the cube cores, then the vector cores. A register of `null` is marked invalid. */
  cores: {
    number: number;
    registers: [id: number | bigint, value: bigint | null][];
    buffers?: Partial<Record<keyof typeof BUFFERS, Buffer>>;
  }[];
  object?: Buffer;
  json?: string;
}

interface Section {
  name: string;
  type: number;
  data: Buffer;
  entrySize?: number;
}

function row(size: number, write: (bytes: Buffer) => void): Buffer {
  const bytes = Buffer.alloc(size);
  write(bytes);
  return bytes;
}

function elfBytes(listed: Section[]): Buffer {
  const names = Buffer.from(`\0${[...listed.map(({ name }) => name), ".shstrtab"].join("\0")}\0`);
  const sections: Section[] = [...listed, { name: ".shstrtab", type: 3, data: names }];
  let offset = 64;
  const table = sections.map(({ name, type, data, entrySize = 0 }) =>
    row(64, (entry) => {
      entry.writeUInt32LE(names.indexOf(`\0${name}\0`) + 1, 0);
      entry.writeUInt32LE(type, 4);
      entry.writeBigUInt64LE(BigInt(offset), 24);
      entry.writeBigUInt64LE(BigInt(data.length), 32);
      entry.writeBigUInt64LE(BigInt(entrySize), 56);
      offset += data.length;
    }),
  );
  const header = row(64, (bytes) => {
    bytes.write("\x7fELF\x02\x01\x01", "latin1");
    bytes.writeUInt16LE(4, 16);
    bytes.writeUInt16LE(0x1029, 18);
    bytes.writeUInt32LE(1, 20);
    bytes.writeBigUInt64LE(BigInt(offset), 40);
    bytes.writeUInt16LE(64, 52);
    bytes.writeUInt16LE(64, 58);
    bytes.writeUInt16LE(sections.length + 1, 60);
    bytes.writeUInt16LE(sections.length, 62);
  });
  return Buffer.concat([header, ...sections.map(({ data }) => data), Buffer.alloc(64), ...table]);
}

export function coreBytes({ chip = 5, device = 0, kernel, regions, cores, object, json }: CoreContents): Buffer {
  const sections: Section[] = [];
  const add = (name: string, type: number, data: Buffer, entrySize?: number) =>
    sections.push({ name: `.ascend.${name}`, type: 0x80000000 + type, data, entrySize });
  add("devtbl", 4, bytesOf(Uint32Array.of(...Array(8).fill(0), device, chip)));
  const globals = regions.map(({ kind, address, data, shape = [], core, unreadable }) =>
    row(232, (bytes) => {
      bytes.writeBigUInt64LE(address, 0);
      bytes.writeBigUInt64LE(BigInt(data.byteLength) | (unreadable ? 1n << 63n : 0n), 8);
      bytes.writeUInt32LE(add("global", 1, unreadable ? Buffer.alloc(data.byteLength) : bytesOf(data)), 16);
      bytes.writeUInt16LE(KINDS[kind], 20);
      bytes.writeUInt32LE(core ?? shape.length, 24);
      for (const [axis, size] of shape.entries()) bytes.writeBigUInt64LE(BigInt(size), 32 + 8 * axis);
    }),
  );
  add("auxinfo.global", 5, Buffer.concat(globals), 232);
  if (object) add("host_kernel_object", 7, object);
  if (json) add("file_kernel_json", 9, Buffer.from(json));
  add("kernel_info", 10, Buffer.concat([bytesOf(Uint32Array.of(kernel.length)), Buffer.from(kernel)]));
  const registerBytes = chip === 5 ? 32 : 48;
  for (const { number, registers, buffers = {} } of cores) {
    const locals = Object.entries(buffers).map(([name, data]) =>
      bytesOf(
        Uint32Array.of(data.length, 0, add(`local.${number}`, 2, data), 0, BUFFERS[name as keyof typeof BUFFERS], 0),
      ),
    );
    add(`auxinfo.local.${number}`, 6, Buffer.concat(locals), 24);
    const rows = registers.map(([id, value]) =>
      row(registerBytes, (bytes) => {
        bytes.writeBigUInt64LE(BigInt(id), 0);
        bytes.writeUInt8(value === null ? 1 : 0, 8);
        bytes.writeUInt8(id < 0x700 ? 8 : 4, 15);
        bytes.writeBigUInt64LE(value ?? 0xdeadn, 16);
      }),
    );
    add(`regs.${number}`, 3, Buffer.concat(rows), registerBytes);
  }
  return elfBytes(sections);
}
