/** A decoded instruction of sm_70 or later. */

export const INSTRUCTION_BYTES = 16;
export const WORD = 2 ** 32;

/** All four register files share one numbering, in slots. The last slot of each file is its constant: zero or true. */
export const FILES = { R: 0, UR: 256, P: 512, UP: 520 } as const;
export const SLOT_COUNT = 528;
export const RZ = 255;
export const URZ = 511;
export const PT = 519;
export const UPT = 527;

export const isPredicateSlot = (slot: number): boolean => slot >= FILES.P;
export const isUniformSlot = (slot: number): boolean => slot >= FILES.UP || (slot >= FILES.UR && slot < FILES.P);
export const isFixedSlot = (slot: number): boolean => slot === RZ || slot === URZ || slot === PT || slot === UPT;

interface Word {
  /** Arithmetic negation; a complement in an instruction that takes a carry; "not" on a predicate. */
  negate?: boolean;
  absolute?: boolean;
  /** This is a higher word of the operand before it, so assembly text does not show it. */
  continues?: boolean;
}
export type Register = Word & { kind: "register"; slot: number };

/** One 32-bit word, or one predicate. A wider operand is several of these. */
export type Operand =
  | Register
  | (Word & { kind: "immediate"; value: number })
  | (Word & { kind: "constant"; bank: number; offset: number })
  | (Word & { kind: "special"; id: number });

export type ResolvedSpace = "global" | "shared" | "local" | "constant";
export type Space = ResolvedSpace | "generic";

/** base × scale + uniform + offset. */
export interface AddressOperand {
  space: Space;
  /** One word, or a low and a high one. */
  base: Register[];
  scale: number;
  uniform: Register[];
  offset: number;
  /** The constant bank. */
  bank?: number;
  /** The memory descriptor, which holds cache settings and is no part of the address. */
  descriptor?: Register;
}

export interface MemoryUse {
  kind: "read" | "write" | "atomic";
  /** Absent for a bulk copy, whose size is in a register. */
  bytes?: number;
  address: AddressOperand;
  /** Where an asynchronous copy puts what it read. */
  copyTo?: AddressOperand;
  /** Where a bulk copy takes what it writes. */
  copyFrom?: AddressOperand;
  /** A second predicate, beside the guard, that must hold for memory to be accessed. */
  enable?: Register;
}

/** A copy of a box of a tensor. The instruction's `memory` is its read of the tensor map. */
export interface TensorCopy {
  /** What it does to the tensor. */
  kind: MemoryUse["kind"];
  /** With `rows`, the coordinates are one column and four rows. */
  mode: "tiled" | "im2col" | "rows";
  rank: number;
  /** The box's address in shared memory. */
  tile: Register;
  /** The innermost first. */
  coordinates: Register[];
}

/** What a warp may wait for, apart from an mbarrier. A count of 0 threads is the whole block. */
export type Blocking =
  | { on: "cluster" }
  | { on: "registers"; count: number }
  /** A packed register has the id in its low half, and the count in its high one. */
  | { on: "named"; id: Operand; threads: Operand; isPacked: boolean };

export interface Instruction {
  /** The mnemonic, without the U that marks an instruction of the uniform datapath. */
  name: string;
  /** An `opaque` instruction is known only by what it may write, and an `unknown` one not at all. */
  unit: "integer" | "float" | "double" | "memory" | "collective" | "control" | "opaque" | "unknown";
  /** It runs once for the warp, on uniform registers. */
  uniform: boolean;
  /** Only the modifiers that change the result. Cache and ordering hints are left out. */
  modifiers: string[];
  guard: Register;
  outputs: Register[];
  inputs: Operand[];
  memory?: MemoryUse;
  /** A code address: counted from the next instruction, unless the ABS modifier is there. */
  target?: number;
  /** It changes shared memory in a way that is not followed. */
  clobbersShared?: boolean;
  /** A bulk copy, with the address of the mbarrier that counts its bytes. A plain one's input has its size, over 16. */
  bulk?: { barrier?: Register; tensor?: TensorCopy };
  /** What it does to the mbarrier at its address. A wait has the parity in its input's highest bit. */
  mbarrier?: "init" | "arrive" | "wait";
  blocking?: Blocking;
}

/** Whether an arithmetic instruction works on 64-bit operands throughout, as some do from sm_100. */
export function hasPairs({ name, unit, modifiers }: Instruction): boolean {
  return unit === "integer" && name !== "SHF" && modifiers.some((modifier) => modifier.endsWith("64"));
}

/** An integer instruction with one result, for a link in a value's provenance that the code does not have. */
export function madeUpInstruction(name: string): Instruction {
  const guard: Register = { kind: "register", slot: PT };
  const output: Register = { kind: "register", slot: 0 };
  return { name, unit: "integer", uniform: false, modifiers: [], guard, outputs: [output], inputs: [] };
}
