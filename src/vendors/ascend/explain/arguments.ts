/** The launch's arguments, and each one's address against its tensor. */
import { chunksOf } from "../../../formats/bytes.js";
import { findDtype } from "../../../formats/tensor/dtype.js";
import type { StoredTensor } from "../../../formats/tensor/tensor.js";
import type { Claim } from "../../../model/cause.js";
import type { Argument } from "../../../model/kernel.js";
import type { BufferInfo, TensorSummary } from "../../../model/tensor.js";
import { summarise } from "../../../tensors/summary.js";
import { hex } from "../../../util/units.js";
import type { TensorArgument } from "../dump/fault.js";
import { bytesNeeded, namesOf, storedTensor } from "./operands.js";

/** For all the tensors of one launch. Past it, a summary covers only a tensor's start, and says so. */
const SUMMARISED_ELEMENTS = 2 ** 31;
const MAX_PLAIN_WORDS = 64;

export interface LaunchArgument {
  name: string;
  /** Its place in the finding's `arguments`. */
  position: number;
  operand: TensorArgument;
  /** What the kernel was given. */
  word?: bigint;
  tensor?: StoredTensor;
  summary?: TensorSummary;
}

export function launchArguments(operands: TensorArgument[], words: bigint[]): LaunchArgument[] {
  const names = namesOf(operands);
  let [position, lastSlot] = [-1, -1];
  const all = operands.map((operand, at): LaunchArgument => {
    const [slot, name] = [operand.slot ?? 0, names[at] ?? ""];
    position += Math.min(Math.max(slot - lastSlot, 1), MAX_PLAIN_WORDS);
    lastSlot = slot;
    return { name, position, operand, word: words[slot], tensor: storedTensor(operand, name) };
  });
  let left = SUMMARISED_ELEMENTS;
  // The small ones first: they hold the indices.
  for (const argument of all.toSorted((a, b) => (a.operand.bytes ?? 0) - (b.operand.bytes ?? 0))) {
    if (argument.tensor && findDtype(argument.operand.dtype) && argument.operand.role !== "tiling") {
      argument.summary = summarise(argument.tensor, left);
      left -= argument.summary.count;
    }
  }
  return all;
}

export function isAllZero({ data }: TensorArgument): boolean {
  if (!data?.size) return false;
  const zeros = Buffer.alloc(Math.min(data.size, 1 << 20));
  for (const chunk of chunksOf(data, zeros.length)) if (!chunk.equals(zeros.subarray(0, chunk.length))) return false;
  return true;
}

function bufferOf({ operand, summary }: LaunchArgument): BufferInfo {
  const { address, bytes, dtype, dtypeBySize, shape, format, role, unreadable, data } = operand;
  return {
    address: address === undefined ? undefined : hex(address),
    bytes,
    dtype: dtypeBySize ? undefined : dtype,
    shape,
    format: format === "ND" ? undefined : format,
    role,
    state: unreadable ? "unreadable" : undefined,
    savedBytes: data?.size,
    summary: summary && dtypeBySize ? { ...summary, text: `if ${dtype}: ${summary.text}` } : summary,
  };
}

/** One for each word of the argument block up to the last tensor, and one more for each further tensor of a list. */
export function findingArguments(all: LaunchArgument[], words: bigint[]): Argument[] {
  const list: Argument[] = [];
  for (const argument of all) {
    const { name, position, operand, word } = argument;
    while (list.length < position) {
      const plain = words[(operand.slot ?? 0) - (position - list.length)];
      list.push(plain === undefined ? {} : { value: hex(plain) });
    }
    list.push({ name, value: word === undefined ? undefined : hex(word), buffer: bufferOf(argument) });
  }
  return list;
}

function overlaps({ operand: a }: LaunchArgument, { operand: b }: LaunchArgument): boolean {
  if (!a.address || !b.address || !a.bytes || !b.bytes || a.address === b.address) return false;
  return a.address < b.address + BigInt(b.bytes) && b.address < a.address + BigInt(a.bytes);
}

/** What is wrong with an argument's address or size. */
export function addressProblem(argument: LaunchArgument, all: LaunchArgument[]): Claim | undefined {
  const { address, bytes = 0, role, unreadable } = argument.operand;
  const buffer = { name: argument.name, argument: argument.position };
  if (address === 0n && bytes > 0) return { kind: "null-pointer", pointer: buffer, bytes };
  if (unreadable)
    return { kind: "invalid-pointer", pointer: { ...buffer, address: address ? hex(address) : undefined } };
  const needed = bytesNeeded(argument.operand) ?? 0;
  if (needed > bytes && bytes > 0) return { kind: "short-buffer", buffer, bytes, needed };
  const other = role === "output" && all.find((candidate) => overlaps(argument, candidate));
  return other ? { kind: "overlap", buffer, other: { name: other.name } } : undefined;
}
