/** What was running: multiprocessors, their blocks, warps and lanes. Children are read when they are asked for. */
import type { Dim3 } from "../../../model/common.js";
import { BlockRow, CallFrameRow, LaneRow, MultiprocessorRow, WarpRow } from "./rows.js";
import { Kind, type Memory, type Row } from "./sections.js";

/** R1. */
export const STACK_POINTER = 1;
const MAX_SHARED_BYTES = 1 << 20;

export interface Multiprocessor {
  id?: number;
  /** Recorded since driver 555, and the only trace of a warp that exited after its fault. */
  exception?: number;
  errorPc?: bigint;
  blocks(): Block[];
}

export interface Block {
  gridId?: bigint;
  index?: Dim3;
  shared(): Buffer | undefined;
  warps(): Warp[];
}

export interface Warp {
  id?: number;
  errorPc?: bigint;
  /** It ran a trap or a breakpoint. */
  stopped: boolean;
  sharedBytes?: number;
  uniformRegisters(): number[];
  uniformPredicates(): number[];
  /** Those that have not exited. */
  lanes(): Lane[];
}

export interface Lane {
  id: number;
  thread: Dim3;
  pc: bigint;
  /** It was on the path that the warp was running, and not waiting on another. */
  active: boolean;
  exception: number;
  registers(): number[];
  predicates(): number[];
  local(): Memory | undefined;
  /** Nearest caller first. */
  returnAddresses(): bigint[];
}

function lane(row: Row, warpRow: Row): Lane | [] {
  const pc = row.u64(LaneRow.pc);
  const id = row.u32(LaneRow.id);
  const thread = row.dim3(LaneRow.thread);
  const exception = row.u32(LaneRow.exception);
  if (pc === undefined || id === undefined || id > 31 || !thread || exception === undefined) return [];
  return {
    id,
    thread,
    pc,
    exception,
    active: (((warpRow.u32(WarpRow.activeLanes) ?? 0) >>> id) & 1) === 1,
    registers: () => row.words(Kind.registers),
    predicates: () => row.words(Kind.predicates),
    local: () => row.memories(Kind.localMemory)[0],
    returnAddresses: () =>
      row
        .rows(Kind.callFrames)
        .sort((a, b) => (a.u32(CallFrameRow.level) ?? 0) - (b.u32(CallFrameRow.level) ?? 0))
        .flatMap((frame) => frame.u64(CallFrameRow.returnAddress) ?? []),
  };
}

function warp(row: Row): Warp {
  return {
    id: row.u32(WarpRow.id),
    errorPc: row.u32(WarpRow.hasErrorPc) ? row.u64(WarpRow.errorPc) : undefined,
    stopped: Boolean(row.u32(WarpRow.stopped)),
    sharedBytes: row.u32(WarpRow.sharedBytes),
    uniformRegisters: () => row.words(Kind.uniformRegisters),
    uniformPredicates: () => row.words(Kind.uniformPredicates),
    lanes: () => row.rows(Kind.lanes).flatMap((each) => lane(each, row)),
  };
}

function block(row: Row): Block {
  return {
    gridId: row.u64(BlockRow.gridId),
    index: row.dim3(BlockRow.index),
    shared: () => row.blob(Kind.sharedMemory, MAX_SHARED_BYTES),
    warps: () => row.rows(Kind.warps).map(warp),
  };
}

export function multiprocessor(row: Row): Multiprocessor {
  return {
    id: row.u32(MultiprocessorRow.id),
    exception: row.u32(MultiprocessorRow.exception),
    errorPc: row.u32(MultiprocessorRow.hasErrorPc) ? row.u64(MultiprocessorRow.errorPc) : undefined,
    blocks: () => row.rows(Kind.blocks).map(block),
  };
}
