/** Executes loads, stores, atomics and asynchronous copies. */
import { WINDOW_BYTES } from "./launch.js";
import { type ChipMemory, extended } from "./memory.js";
import { Touch } from "./touch.js";
import { type Cell, gather, hasLane, lanesOf, merge, OPAQUE, Value } from "./value.js";

const LOAD_TAINT_BITS = 28;

const wordCount = ({ use }: Touch): number => Math.ceil((use.bytes ?? 0) / 4);
const wordBytes = ({ use }: Touch): number => Math.min(use.bytes ?? 0, 4);
const isSigned = ({ step }: Touch): boolean =>
  step.instruction.modifiers.some((type) => type === "S8" || type === "S16");

/** What a lane read from device memory, if that was saved. */
export function loadedWord(touch: Touch, word: number, lane: number): number | undefined {
  const address = touch.address(lane);
  if (touch.spaceOf(address) !== "global") return undefined;
  const raw = touch.warp.block.launch.memory.load(address + 4 * word, wordBytes(touch));
  return raw === undefined || wordBytes(touch) === 4 ? raw : extended(raw, wordBytes(touch), isSigned(touch));
}

function loadFromDevice(touch: Touch, word: number, lanes: number[]): Value {
  const value = Value.unknown(
    { kind: "loaded", touch, word },
    touch.taint | (1 << ((touch.step.pc / 16) % LOAD_TAINT_BITS)),
  );
  touch.loaded[word] = value;
  if (!touch.warp.block.launch.facts.read) return value;
  for (const lane of lanes) {
    const loaded = loadedWord(touch, word, lane);
    if (loaded !== undefined) value.learn(lane, loaded);
  }
  return value;
}

function chipMemory(touch: Touch, lane: number): ChipMemory | undefined {
  const space = touch.spaceOf(touch.address(lane));
  return space === "shared" ? touch.warp.block.shared : space === "local" ? touch.warp.local(lane) : undefined;
}

const chipAddress = (touch: Touch, lane: number): number => touch.address(lane) % WINDOW_BYTES;

function loadFromChip(touch: Touch, word: number, lanes: number[]): Value {
  const { shared, seesShared } = touch.warp.block;
  const cells: (Cell | undefined)[] = [];
  for (const lane of lanes) {
    const memory = chipMemory(touch, lane);
    if (memory === shared && !seesShared) continue;
    cells[lane] = memory?.load(chipAddress(touch, lane) + 4 * word, wordBytes(touch), isSigned(touch));
  }
  return gather(cells);
}

function loadConstant(touch: Touch, word: number, lanes: number[]): Value {
  const { launch } = touch.warp.block;
  const constantOf = (lane: number): Value => {
    const offset = touch.address(lane) + 4 * word;
    const whole = launch.constant(touch.operand.bank ?? 0, (offset & ~3) % WINDOW_BYTES);
    if (wordBytes(touch) === 4) return whole;
    return whole.uniform
      ? Value.of(extended(whole.word(0) >> (8 * (offset & 3)), wordBytes(touch), isSigned(touch)), OPAQUE)
      : Value.unknown();
  };
  if (touch.base[0]?.uniform) return constantOf(0);
  const cells: Cell[] = [];
  for (const lane of lanes) cells[lane] = { value: constantOf(lane), lane };
  return gather(cells);
}

function load(touch: Touch, word: number): Value {
  const { space } = touch.operand;
  if (space === "shared" && !touch.warp.block.seesShared) return Value.unknown();
  const lanes = lanesOf(touch.lanes & touch.known);
  if (space === "constant") return loadConstant(touch, word, lanes);
  if (space === "global") return loadFromDevice(touch, word, lanes);
  if (space !== "generic") return loadFromChip(touch, word, lanes);
  const onChip = lanes.reduce((mask, lane) => (chipMemory(touch, lane) ? mask | (1 << lane) : mask), 0);
  const device = loadFromDevice(touch, word, lanes);
  return onChip === 0 ? device : merge(onChip, loadFromChip(touch, word, lanesOf(onChip)), device);
}

function storeLane(touch: Touch, lane: number, data: Value[], isKept: boolean): void {
  const memory = chipMemory(touch, lane);
  if (!memory) return;
  const certain = isKept ? touch.enabled & ~touch.doubtful : 0;
  // A lane's own memory matters only if it came this way.
  const sure = memory === touch.warp.block.shared ? certain : touch.enabled;
  const isSure = hasLane(sure, lane) && touch.step.instruction.name !== "STSM";
  for (let word = 0; word < wordCount(touch); word++) {
    const value = isSure ? data[word] : undefined;
    memory.store(chipAddress(touch, lane) + 4 * word, wordBytes(touch), value && { value, lane });
  }
}

function storeAnywhere({ warp, operand: { space } }: Touch, lane: number): void {
  if (space !== "local") warp.block.shared.forget();
  if (space !== "shared") warp.local(lane).forget();
}

/** Without `data`, what is written is not known. */
function store(touch: Touch, data: Value[]): void {
  const { block } = touch.warp;
  const { space } = touch.operand;
  if (space === "global" || space === "generic") noteDeviceWrite(touch);
  const isKept = block.followsShared || touch.use.copyTo !== undefined;
  if (space === "global" || (space === "shared" && !block.seesShared && !(isKept && data.length > 0))) return;
  for (const lane of lanesOf(touch.lanes)) {
    if (hasLane(touch.known, lane)) storeLane(touch, lane, data, isKept);
    else storeAnywhere(touch, lane);
  }
}

function noteDeviceWrite(touch: Touch): void {
  if (touch.first !== touch) return;
  const [lane] = lanesOf(touch.lanes & touch.known);
  if (lane !== undefined) touch.warp.block.written.add(touch.address(lane));
}

function copyToShared(touch: Touch): void {
  const { warp, step, use, reached, conditions, enabled } = touch;
  const isFollowed = warp.block.followsShared || (warp.block.followsOwnCopies && wordCount(touch) <= 2);
  if (!use.copyTo || !(isFollowed || warp.block.seesShared)) return;
  // A lane that is not enabled writes zeros, and ZFILL pads a part of the bytes.
  const isPlain = isFollowed && !step.instruction.modifiers.includes("ZFILL");
  const filling = merge(touch.lanes, Value.unknown(), warp.block.launch.literal(0));
  const data = Array.from({ length: isPlain ? wordCount(touch) : 0 }, (_, word) =>
    merge(enabled, load(touch, word), filling),
  );
  store(new Touch(warp, step, use, reached, conditions.slice(0, 1), use.copyTo), data);
}

/** Does the access, and gives the values of the instruction's outputs. An atomic's depend on timing, so are unknown. */
export function access(touch: Touch, inputs: Value[]): Value[] {
  const { use, step } = touch;
  const { outputs, name } = step.instruction;
  if (use.copyTo) copyToShared(touch);
  else if (use.kind !== "read") store(touch, use.kind === "write" ? inputs : []);
  if (use.kind !== "read" || name === "LDSM") return outputs.map(() => Value.unknown());
  const { enabled } = touch;
  return outputs.map((_, word) =>
    use.enable ? merge(enabled, load(touch, word), Value.unknown()) : load(touch, word),
  );
}
