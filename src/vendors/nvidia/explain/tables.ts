/** The faulting thread's registers and on-chip memory. */
import type { Table } from "../../../model/common.js";
import { hex } from "../../../util/units.js";
import type { Fault } from "../dump/fault.js";
import { type Lane, STACK_POINTER } from "../dump/threads.js";

const WORDS_PER_ROW = 8;
const ROW_BYTES = 4 * WORDS_PER_ROW;
const MAX_MEMORY_ROWS = 64;
const MAX_STACK_BYTES = 1 << 16;

const word = (value: number) => value.toString(16).padStart(8, "0");
const offsets = (step: number) => Array.from({ length: WORDS_PER_ROW }, (_, at) => `+${at * step}`);

function registerRows(prefix: string, values: number[], show: (value: number) => string): string[][] {
  return Array.from({ length: Math.ceil(values.length / WORDS_PER_ROW) }, (_, row) => [
    `${prefix}${row * WORDS_PER_ROW}`,
    ...values.slice(row * WORDS_PER_ROW, (row + 1) * WORDS_PER_ROW).map(show),
  ]);
}

/** The first rows that are not all zero. */
function memoryTable(title: string, start: bigint, bytes: Buffer = Buffer.alloc(0)): Table {
  const rows: string[][] = [];
  let at = 0;
  for (; at + 4 <= bytes.length && rows.length < MAX_MEMORY_ROWS; at += ROW_BYTES) {
    const row = bytes.subarray(at, at + ROW_BYTES);
    const words = Array.from({ length: row.length >> 2 }, (_, index) => row.readUInt32LE(4 * index));
    if (words.some((value) => value !== 0)) rows.push([hex(start + BigInt(at)), ...words.map(word)]);
  }
  const extent = at < bytes.length ? `the first ${at} of ${bytes.length} bytes` : `${bytes.length} bytes`;
  return {
    title: `${title}: ${extent}, without rows of zeros`,
    columns: ["address", ...offsets(4)],
    rows,
    share: "data",
  };
}

/** Below the stack pointer, local memory holds only what earlier kernels left. */
function stackTable(lane: Lane): Table | [] {
  const [local, pointer] = [lane.local(), lane.registers()[STACK_POINTER]];
  if (!local || pointer === undefined) return [];
  const offset = Number(BigInt(pointer) - local.address);
  if (offset < 0 || offset >= local.contents.size) return [];
  const bytes = local.contents.read(offset, Math.min(local.contents.size - offset, MAX_STACK_BYTES));
  return memoryTable(`Stack of thread (${lane.thread.join(", ")})`, BigInt(pointer), bytes);
}

export function threadTables(
  { block, warp }: NonNullable<Fault["resident"]>,
  lane: Lane,
  extraSharedBytes = 0,
): Table[] {
  const registers: Table = {
    title: `Registers of thread (${lane.thread.join(", ")}) at ${hex(lane.pc)}`,
    columns: ["register", ...offsets(1)],
    rows: [
      ...registerRows("R", lane.registers(), word),
      ...registerRows("P", lane.predicates(), String),
      ...registerRows("UR", warp.uniformRegisters(), word),
      ...registerRows("UP", warp.uniformPredicates(), String),
    ],
    share: "symbols",
  };
  return [
    registers,
    memoryTable("Shared memory", 0n, block.shared()?.subarray(0, -extraSharedBytes || undefined)),
    stackTable(lane),
  ]
    .flat()
    .filter(({ rows }) => rows.length > 0);
}
