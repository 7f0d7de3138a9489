/** Executes loads, stores, atomics and asynchronous copies. */
import { WINDOW_BYTES } from "./launch.js";
import type { ChipMemory } from "./memory.js";
import { extended } from "./operation.js";
import { gather, hasLane, type LaneValue, lanesOf, type MemoryAccess, merge, OPAQUE, TAINT, Value } from "./value.js";
import type { Warp } from "./warp.js";

const LOAD_TAINT_BITS = 28;

const wordCount = ({ use }: MemoryAccess): number => Math.ceil((use.bytes ?? 0) / 4);
const wordBytes = ({ use }: MemoryAccess): number => Math.min(use.bytes ?? 0, 4);
const isSigned = ({ step }: MemoryAccess): boolean =>
  step.instruction.modifiers.some((type) => type === "S8" || type === "S16");

/** What a lane read from device memory, if that was saved. */
export function loadedWord(access: MemoryAccess, word: number, lane: number): number | undefined {
  const address = access.address(lane);
  const { memory } = access.warp.block.launch;
  if (access.spaceOf(address) !== "global" || (access.use.kind === "atomic" && !memory.guessesAtomics))
    return undefined;
  const raw = memory.load(address + 4 * word, wordBytes(access));
  return raw === undefined || wordBytes(access) === 4 ? raw : extended(raw, 8 * wordBytes(access), isSigned(access));
}

function loadFromDevice(warp: Warp, access: MemoryAccess, word: number, lanes: number[]): Value {
  const value = Value.unknown(
    { kind: "loaded", access, word },
    access.taint | (1 << ((access.step.pc / 16) % LOAD_TAINT_BITS)),
  );
  access.loaded[word] = value;
  if (!warp.block.launch.facts.read) return value;
  for (const lane of lanes) {
    const loaded = loadedWord(access, word, lane);
    if (loaded !== undefined) value.learn(lane, loaded);
  }
  return value;
}

function chipMemory(warp: Warp, access: MemoryAccess, lane: number): ChipMemory | undefined {
  const space = access.spaceOf(access.address(lane));
  return space === "shared" ? warp.block.shared : space === "local" ? warp.local(lane) : undefined;
}

const chipAddress = (access: MemoryAccess, lane: number): number => access.address(lane) % WINDOW_BYTES;

function loadFromChip(warp: Warp, access: MemoryAccess, word: number, lanes: number[]): Value {
  const { shared, seesShared } = warp.block;
  const laneValues: (LaneValue | undefined)[] = [];
  for (const lane of lanes) {
    const memory = chipMemory(warp, access, lane);
    if (memory === shared && !seesShared) continue;
    laneValues[lane] = memory?.load(chipAddress(access, lane) + 4 * word, wordBytes(access), isSigned(access));
  }
  return gather(laneValues);
}

function loadConstant(warp: Warp, access: MemoryAccess, word: number, lanes: number[]): Value {
  const { launch } = warp.block;
  const constantOf = (lane: number): Value => {
    const offset = access.address(lane) + 4 * word;
    const whole = launch.constant(access.operand.bank ?? 0, (offset & ~3) % WINDOW_BYTES);
    if (wordBytes(access) === 4) return whole;
    return whole.uniform
      ? Value.of(extended(whole.word(0) >> (8 * (offset & 3)), 8 * wordBytes(access), isSigned(access)), OPAQUE)
      : Value.unknown();
  };
  if (access.base[0]?.uniform) return constantOf(0);
  const laneValues: LaneValue[] = [];
  for (const lane of lanes) laneValues[lane] = { value: constantOf(lane), lane };
  return gather(laneValues);
}

function load(warp: Warp, access: MemoryAccess, word: number): Value {
  const { space } = access.operand;
  if (space === "shared" && !warp.block.seesShared) return Value.unknown();
  const lanes = lanesOf(access.lanes & access.known);
  if (space === "constant") return loadConstant(warp, access, word, lanes);
  if (space === "global") return loadFromDevice(warp, access, word, lanes);
  if (space !== "generic") return loadFromChip(warp, access, word, lanes);
  const onChip = lanes.reduce((mask, lane) => (chipMemory(warp, access, lane) ? mask | (1 << lane) : mask), 0);
  const device = loadFromDevice(warp, access, word, lanes);
  return onChip === 0 ? device : merge(onChip, loadFromChip(warp, access, word, lanesOf(onChip)), device);
}

function storeLane(warp: Warp, access: MemoryAccess, lane: number, data: Value[], isKept: boolean): void {
  const memory = chipMemory(warp, access, lane);
  if (!memory) return;
  const certain = isKept ? access.enabled & ~access.doubtful : 0;
  // A doubtful lane's store to local memory is kept: only that lane can read it, on this same path.
  const sure = memory === warp.block.shared ? certain : access.enabled;
  const isSure = hasLane(sure, lane) && access.step.instruction.name !== "STSM";
  for (let word = 0; word < wordCount(access); word++) {
    const value = isSure ? data[word] : undefined;
    memory.store(chipAddress(access, lane) + 4 * word, wordBytes(access), value && { value, lane });
  }
}

function storeAnywhere(warp: Warp, { operand: { space } }: MemoryAccess, lane: number): void {
  if (space !== "local") warp.block.shared.forget();
  if (space !== "shared") warp.local(lane).forget();
}

/** Without `data`, what is written is not known. */
function store(warp: Warp, access: MemoryAccess, data: Value[]): void {
  const { block } = warp;
  const { space } = access.operand;
  if (space === "global" || space === "generic") noteDeviceWrite(warp, access);
  const isKept = block.followsShared || access.use.copyTo !== undefined;
  if (space === "global" || (space === "shared" && !block.seesShared && !(isKept && data.length > 0))) return;
  for (const lane of lanesOf(access.lanes)) {
    if (hasLane(access.known, lane)) storeLane(warp, access, lane, data, isKept);
    else storeAnywhere(warp, access, lane);
  }
}

function noteDeviceWrite(warp: Warp, access: MemoryAccess): void {
  if (access.first !== access) return;
  const [lane] = lanesOf(access.lanes & access.known);
  if (lane !== undefined) warp.block.written.add(access.address(lane));
}

function copyToShared(warp: Warp, access: MemoryAccess): void {
  const { step, use, reached, conditions, enabled } = access;
  const isFollowed = warp.block.followsShared || (warp.block.followsOwnCopies && wordCount(access) <= 2);
  if (!use.copyTo || !(isFollowed || warp.block.seesShared)) return;
  // A lane that is not enabled writes zeros, and ZFILL pads a part of the bytes.
  const isPlain = isFollowed && !step.instruction.modifiers.includes("ZFILL");
  const filling = merge(access.lanes, Value.unknown(), warp.block.launch.literal(0));
  const data = Array.from({ length: isPlain ? wordCount(access) : 0 }, (_, word) =>
    merge(enabled, load(warp, access, word), filling),
  );
  store(warp, warp.access(step, use, reached, conditions.slice(0, 1), use.copyTo), data);
}

/** What an atomic returns depends on timing. So it is unknown, but for where it came from. */
function atomicResults(warp: Warp, access: MemoryAccess): Value[] {
  const { memory } = warp.block.launch;
  memory.hasAtomics = true;
  return access.step.instruction.outputs.map((_, at) => {
    // The first is a predicate.
    if (at === 0) return Value.unknown();
    const value = loadFromDevice(warp, access, at - 1, lanesOf(access.lanes & access.known));
    if (memory.guessesAtomics) value.taint |= TAINT.approximate;
    return value;
  });
}

/** Returns the values of the instruction's outputs. */
export function executeAccess(warp: Warp, access: MemoryAccess, inputs: Value[]): Value[] {
  const { use, step } = access;
  const { outputs, name } = step.instruction;
  // A warp goes on only once its wait has ended.
  if (step.instruction.mbarrier === "wait") return [Value.of(1, OPAQUE, TAINT.assumed)];
  if (use.copyTo) copyToShared(warp, access);
  else if (use.kind !== "read") store(warp, access, use.kind === "write" ? inputs : []);
  if (name === "ATOMG" || name === "ATOM") return atomicResults(warp, access);
  if (use.kind !== "read" || name === "LDSM") return outputs.map(() => Value.unknown());
  const { enabled } = access;
  return outputs.map((_, word) =>
    use.enable ? merge(enabled, load(warp, access, word), Value.unknown()) : load(warp, access, word),
  );
}
