/** What every thread of a grid starts with: constants, special registers and device memory. */
import type { Dim3 } from "../../../../model/common.js";
import { DeviceMemory } from "./memory.js";
import type { Program } from "./program.js";
import { ALL_LANES, type Origin, TAINT, Value, WARP_SIZE } from "./value.js";

export interface LaunchFacts {
  entry?: bigint;
  grid?: Dim3;
  blockDim?: Dim3;
  parameterBase?: number;
  parameterBytes?: Buffer;
  constantBank?(bank: number): Buffer | undefined;
  windows?: { shared: bigint; local: bigint };
  read?(address: bigint, bytes: number): Buffer | undefined;
}

/** By nvdisasm's names, without the "SR_". */
export const SPECIAL_REGISTERS = {
  LANEID: 0,
  "TID.X": 33,
  "TID.Y": 34,
  "TID.Z": 35,
  "CTAID.X": 37,
  "CTAID.Y": 38,
  "CTAID.Z": 39,
  SWINHI: 47,
  LMEMHIOFF: 55,
  EQMASK: 56,
  LTMASK: 57,
  LEMASK: 58,
  GTMASK: 59,
  GEMASK: 60,
  CgaCtaId: 136,
  Z: 255,
};

/** The size of the windows onto shared and local memory. */
export const WINDOW_BYTES = 2 ** 24;
/** The driver chooses it; this is one that driver 580 chose. */
const STACK_TOP = 0xfffdc0;
/** The compiler's own constants. The program's may have been changed since they were loaded. */
const COMPILER_BANK = 2;
/** The addresses of the module's variables and of the driver's functions, filled in when it was loaded. */
export const ADDRESS_BANK = 4;
const STAND_IN_WINDOWS = { shared: 0xffn << 48n, local: 0xfen << 48n };

/** How many threads a block has, or how many blocks a grid has. */
export const countOf = ([x, y, z]: Dim3): number => x * y * z;

/** The index of a thread in its block, or of a block in its grid. Both are numbered with x fastest. */
export function indexIn([width, height]: Dim3, flat: number): Dim3 {
  return [flat % width, Math.floor(flat / width) % height, Math.floor(flat / (width * height))];
}

export class EmulatedLaunch {
  readonly memory: DeviceMemory;
  readonly windows: { shared: number; local: number };
  private readonly constants = new Map<number, Value>();
  private readonly literals = new Map<number, Value>();
  private stackTop = STACK_TOP;
  private readonly windowTaint: number;

  constructor(
    readonly program: Program,
    readonly facts: LaunchFacts,
  ) {
    const { shared, local } = facts.windows ?? STAND_IN_WINDOWS;
    this.windows = { shared: Number(shared), local: Number(local) };
    this.windowTaint = facts.windows ? 0 : TAINT.assumed;
    this.memory = new DeviceMemory(facts.read);
    this.setDriverConstants();
  }

  /** For when a core shows that the driver chose another place. */
  moveStack(distance: number): void {
    this.stackTop += distance;
    this.setDriverConstants();
  }

  private setDriverConstants(): void {
    const set = (offset: number, words: number[] = [], taint = 0): void => {
      for (const [at, word] of words.entries()) {
        this.constants.set(
          offset + 4 * at,
          Value.of(word, { kind: "constant", bank: 0, offset: offset + 4 * at }, taint),
        );
      }
    };
    const isNew = this.program.sm >= 100;
    set(isNew ? 0x360 : 0, this.facts.blockDim);
    set(isNew ? 0x370 : 0xc, this.facts.grid);
    set(isNew ? 0x37c : 0x28, [this.stackTop], TAINT.assumed);
    const windows = [this.windows.shared, this.windows.local].flatMap((start) => [
      start % 2 ** 32,
      Math.floor(start / 2 ** 32),
    ]);
    if (!isNew) set(0x18, windows, this.windowTaint);
  }

  /** Of a generic address. */
  spaceOf(address: number): "global" | "shared" | "local" {
    const { shared, local } = this.windows;
    if (address >= shared && address < shared + WINDOW_BYTES) return "shared";
    return address >= local && address < local + WINDOW_BYTES ? "local" : "global";
  }

  literal(word: number): Value {
    const value = this.literals.get(word) ?? Value.of(word);
    this.literals.set(word, value);
    return value;
  }

  /** The word at an offset that is a multiple of four. */
  constant(bank: number, offset: number): Value {
    const key = bank * WINDOW_BYTES + offset;
    const known = this.constants.get(key);
    if (known) return known;
    const { parameterBase = Number.POSITIVE_INFINITY, parameterBytes, constantBank } = this.facts;
    const isFixed = bank === COMPILER_BANK || bank === ADDRESS_BANK;
    const bytes = bank === 0 ? parameterBytes : isFixed ? constantBank?.(bank) : undefined;
    const at = bank === 0 ? offset - parameterBase : offset;
    const origin: Origin = { kind: "constant", bank, offset };
    const isBlank = bank === ADDRESS_BANK && bytes?.subarray(at & ~7, (at & ~7) + 8).every((byte) => byte === 0);
    const isThere = bytes && at >= 0 && at < bytes.length && !isBlank;
    const value = isThere
      ? Value.of(bytes.readUIntLE(at, Math.min(4, bytes.length - at)), origin)
      : Value.unknown(origin);
    this.constants.set(key, value);
    return value;
  }

  special(id: number, block: Dim3, warp: number): Value {
    const name = SPECIAL_NAMES.get(id) ?? "";
    const origin: Origin = { kind: "special", name };
    const axis = "XYZ".indexOf(name.at(-1) ?? "");
    if (name === "Z") return this.literal(0);
    if (name.startsWith("CTAID")) return Value.of(block[axis] ?? 0, origin);
    if (name === "SWINHI") return Value.of(Math.floor(this.windows.shared / 2 ** 32), origin, this.windowTaint);
    // The stack has no limit here, and a block is taken to be alone in its cluster.
    if (name === "LMEMHIOFF" || name === "CgaCtaId") return Value.of(0, origin, TAINT.assumed);
    const size = name.startsWith("TID") && this.facts.blockDim;
    const ofLane = size ? (lane: number) => indexIn(size, warp * WARP_SIZE + lane)[axis] ?? 0 : BY_LANE[name];
    return ofLane ? Value.byLane(ALL_LANES, ofLane, origin) : Value.unknown(origin);
  }
}

const SPECIAL_NAMES = new Map(Object.entries(SPECIAL_REGISTERS).map(([name, id]) => [id, name]));

const BY_LANE: Record<string, (lane: number) => number> = {
  LANEID: (lane) => lane,
  EQMASK: (lane) => 1 << lane,
  LTMASK: (lane) => ~(-1 << lane),
  LEMASK: (lane) => ~(-2 << lane),
  GTMASK: (lane) => -2 << lane,
  GEMASK: (lane) => -1 << lane,
};
