/** The CUDA probe's launches and allocations, read from outside. Tables in its ring.c and memory.c say where they lie. */
import { functionName } from "../../../formats/demangle.js";
import { orElse } from "../../../util/errors.js";
import { type Mapping, type Memory, wordIn } from "./memory.js";
import { exportedAt } from "./symbols.js";

const LAST_LAUNCHES = 8;
const MAX_ALLOCATIONS = 1 << 17;

function wordsAt(memory: Memory, address: number, count: number): number[] {
  const bytes = memory.bytes(address, 8 * count);
  return Array.from({ length: count }, (_, at) => wordIn(bytes, 8 * at));
}

function tableOf(memory: Memory, mappings: Mapping[], name: string, words: number): number[] | undefined {
  const probe = mappings.find(({ path }) => path.endsWith("/libfaultscene-cuda.so"));
  const address = probe && exportedAt(mappings, probe, name);
  return address ? wordsAt(memory, address, words) : undefined;
}

export interface Launches {
  count(memory: Memory): number;
  /** Oldest first. */
  last(memory: Memory): string[];
}

export function findLaunches(memory: Memory, mappings: Mapping[]): Launches | undefined {
  const table = tableOf(memory, mappings, "faultscene_launches", 7);
  if (!table) return undefined;
  const [next = 0, starts = 0, ring = 0, records = 1, bytes = 1, kernelAt = 0, symbolAt = 0] = table;
  const nameOf = (live: Memory, sequence: number): string[] => {
    const record = live.word(ring) + ((live.word(starts + 8 * (sequence % records)) - 1) % bytes);
    if (live.word(record) !== sequence) return [];
    const kernel = live.word(record + kernelAt);
    return [kernel ? functionName(live.cString(live.word(kernel + symbolAt))) : "a graph"];
  };
  const count = (live: Memory) => live.word(next) - 1;
  const last = (live: Memory) => {
    const newest = count(live);
    const sequences = Array.from({ length: Math.min(newest, LAST_LAUNCHES) }, (_, back) => newest - back).reverse();
    return sequences.flatMap((sequence) => orElse([], () => nameOf(live, sequence)));
  };
  return { count, last };
}

/** The device whose own memory holds the address. The host may use managed and pinned memory, so they do not count. */
export function deviceHolding(memory: Memory, mappings: Mapping[], address: number): number | undefined {
  const table = tableOf(memory, mappings, "faultscene_allocations", 6);
  if (!table) return undefined;
  const [buckets = 0, count = 0, nextAt = 0, kindAt = 0, deviceAt = 0, hostKinds = 0] = table;
  const pending = wordsAt(memory, buckets, count).filter(Boolean);
  for (const allocation of pending) {
    const head = memory.bytes(allocation, nextAt + 8);
    const [start, next] = [wordIn(head, 0), wordIn(head, nextAt)];
    const isOnDevice = !((hostKinds >> head.readInt32LE(kindAt)) & 1);
    if (isOnDevice && start <= address && address < start + wordIn(head, 8)) return head.readUInt32LE(deviceAt);
    if (next && pending.length < MAX_ALLOCATIONS) pending.push(next);
  }
  return undefined;
}
