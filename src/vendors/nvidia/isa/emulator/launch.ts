/** What every thread of a grid starts with: constants, special registers and device memory. */

import { memoize } from "es-toolkit/function";
import type { Dim3 } from "../../../../model/common.js";
import { DeviceMemory } from "./memory.js";
import { wordsOf } from "./operation.js";
import type { Program } from "./program.js";
import { ALL_LANES, type Origin, TAINT, Value, WARP_SIZE } from "./value.js";

export interface LaunchFacts {
  /** The kernel's first instruction. */
  entry?: bigint;
  grid?: Dim3;
  blockDim?: Dim3;
  /** Absent where it is not known, and then a block is taken to be alone. */
  cluster?: Dim3;
  /** Where the arguments appear among generic addresses, for a kernel that takes the address of one. */
  parameterWindow?: number;
  /** Where the arguments start in constant bank 0. */
  parameterBase?: number;
  parameterBytes?: Buffer;
  /** Another bank as the loaded cubin holds it: `.nv.constant<bank>.<kernel>`, or else `.nv.constant<bank>`. */
  constantBank?(bank: number): Buffer | undefined;
  /** Where shared and local memory appear among generic addresses. */
  windows?: { shared: bigint; local: bigint };
  /** Device memory as the fault left it, from a scene or a full core; undefined unless all of it is there. */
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
/** The driver chooses the top of the stack. This is what driver 580 chose, and `moveStack` corrects it. */
const STACK_TOP = 0xfffdc0;
/** The bank of the compiler's constants. That of `__constant__` variables is not read: the host may have changed it. */
const COMPILER_BANK = 2;
/** The bank in which the driver puts the addresses of the module's variables and of its own functions. */
export const ADDRESS_BANK = 4;
const STAND_IN_WINDOWS = { shared: 0xffn << 48n, local: 0xfen << 48n };

/** How many threads a block has, or how many blocks a grid has. */
export const countOf = ([x, y, z]: Dim3): number => x * y * z;

/** The index of a thread in its block, or of a block in its grid. Both are numbered with x fastest. */
export function indexIn([width, height]: Dim3, flat: number): Dim3 {
  return [flat % width, Math.floor(flat / width) % height, Math.floor(flat / (width * height))];
}

/** A float's bits, rounded up: the code divides a block's index by multiplying it with this. */
function reciprocalOf(size: number): number {
  const [word = 0] = new Int32Array(Float32Array.of(1 / size).buffer);
  return word + Number(Math.fround(1 / size) < 1 / size);
}

function rankInCluster([x, y, z]: Dim3, [width, height, depth]: Dim3 = [1, 1, 1]): number {
  return (x % width) + width * ((y % height) + height * (z % depth));
}

export class EmulatedLaunch {
  readonly memory: DeviceMemory;
  readonly windows: { shared: number; local: number };
  private readonly constants = new Map<number, Value>();
  readonly literal = memoize((word: number): Value => Value.of(word));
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

  /** Moves the top of the stack, when the core's stack pointer shows that it was elsewhere. */
  moveStack(distance: number): void {
    this.stackTop += distance;
    this.setDriverConstants();
  }

  private setDriverConstants(): void {
    const set = (offset: number, words: number[] = [], taint = 0): void => {
      for (const [at, word] of words.entries()) {
        const origin: Origin = { kind: "constant", bank: 0, offset: offset + 4 * at };
        this.constants.set(origin.offset, Value.of(word, origin, taint));
      }
    };
    const isNew = this.program.sm >= 100;
    set(isNew ? 0x360 : 0, this.facts.blockDim);
    set(isNew ? 0x370 : 0xc, this.facts.grid);
    set(isNew ? 0x37c : 0x28, [this.stackTop], TAINT.assumed);
    const windows = [this.windows.shared, this.windows.local].flatMap(wordsOf);
    if (!isNew) set(0x18, windows, this.windowTaint);
    const { parameterWindow, cluster, grid } = this.facts;
    if (parameterWindow) set(isNew ? 0x348 : 0x198, wordsOf(parameterWindow), TAINT.assumed);
    if (!cluster || isNew) return;
    set(0x140, [1, ...cluster], TAINT.assumed);
    set(0x150, cluster.map(reciprocalOf), TAINT.assumed);
    set(
      0x15c,
      grid?.map((size, axis) => size / (cluster[axis] ?? 1)),
    );
    set(0x188, [countOf(cluster)]);
  }

  /** The space that a generic address points into. */
  spaceOf(address: number): "global" | "shared" | "local" {
    const { shared, local } = this.windows;
    if (address >= shared && address < shared + WINDOW_BYTES) return "shared";
    return address >= local && address < local + WINDOW_BYTES ? "local" : "global";
  }

  /** A word of constant memory. `offset` is a multiple of four. */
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
    // The stack has no limit here.
    if (name === "LMEMHIOFF") return Value.of(0, origin, TAINT.assumed);
    if (name === "CgaCtaId") return Value.of(rankInCluster(block, this.facts.cluster), origin, TAINT.assumed);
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
