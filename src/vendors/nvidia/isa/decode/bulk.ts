/** The bulk copies of sm_90 and later, and the mbarriers by which they complete. */
import { type AddressOperand, type MemoryUse, type Register, RZ, type TensorCopy } from "../instruction.js";
import { type Decoded, type Decoders, type Encoding, words } from "./encoding.js";

export const TENSOR_MAP_BYTES = 128;
const MBARRIER_BYTES = 8;
const REDUCTIONS = "ADD MIN MAX INC DEC AND OR XOR".split(" ");
/** How many arrivals, and then bytes: none, one, a register's count, or with X a register's count of completed bytes. */
const ARRIVALS = ["A1TR", "A1T0", "A0T1", "A0TR", "A0TX", "ART0"];

const ZERO: Register = { kind: "register", slot: RZ };

function uniformAddress(e: Encoding, at: number, space: "shared" | "global" | "generic"): AddressOperand {
  const uniform = words(e.uniformRegister(at), space === "shared" ? 1 : 2);
  return { space, base: [ZERO], scale: 1, uniform, offset: 0 };
}

function bulkCopy(e: Encoding, name: string): Decoded {
  const [toShared, fromShared, reduces] = [e.bit(73), e.bit(74), name === "BLKRED"];
  const from = uniformAddress(e, 24, fromShared ? "shared" : "global");
  const to = uniformAddress(e, 32, toShared ? "shared" : "global");
  const memory: MemoryUse = toShared
    ? { kind: "read", address: from, copyTo: to }
    : { kind: reduces ? "atomic" : "write", address: to, copyFrom: from };
  const modifiers = [toShared ? "S" : "G", fromShared ? "S" : "G", e.bit(75) && "MULTICAST"];
  const [, barrier] = toShared ? words(e.uniformRegister(32), 2) : [];
  const inputs = [e.uniformRegister(64)];
  return {
    name,
    unit: "memory",
    uniform: true,
    memory,
    modifiers,
    inputs,
    bulk: { barrier },
    clobbersShared: toShared,
  };
}

/** Its operands are one run of uniform registers: the tile's address, for a load the mbarrier's, and the coordinates. */
function tensorCopy(e: Encoding, name: string, kind: TensorCopy["kind"]): Decoded | undefined {
  const rank = e.field(79, 3) + 1;
  const [isIm2col, hasRows] = [e.bit(82), e.bit(kind === "read" ? 84 : 83)];
  if (rank > 5) return undefined;
  const mode = isIm2col ? "im2col" : hasRows ? "rows" : "tiled";
  const [tile = ZERO, ...rest] = words(e.uniformRegister(32), (kind === "read" ? 2 : 1) + (mode === "rows" ? 5 : rank));
  const barrier = kind === "read" ? rest.shift() : undefined;
  const modifiers = [
    `${rank}D`,
    isIm2col && (e.bit(83) ? "W" : "IM2COL"),
    mode === "rows" && (kind === "read" ? "GATHER4" : "SCATTER4"),
    kind === "atomic" && REDUCTIONS[e.field(87, 3)],
    e.bit(75) && "MULTICAST",
    e.bit(85) && "2CTA",
  ];
  return {
    ...{ name, unit: "memory", uniform: true, modifiers },
    memory: { kind: "read", bytes: TENSOR_MAP_BYTES, address: uniformAddress(e, 24, "generic") },
    inputs: kind === "read" && e.form === 1 ? [e.uniformRegister(64)] : [],
    bulk: { barrier, tensor: { kind, mode, rank, tile, coordinates: rest } },
    clobbersShared: kind === "read",
  };
}

function mbarrier(kind: MemoryUse["kind"], base: Register, uniform: Register, e: Encoding) {
  const address: AddressOperand = {
    space: "shared",
    base: [base],
    scale: 1,
    uniform: [uniform],
    offset: e.signed(40, 24),
  };
  return { name: "SYNCS", unit: "memory", memory: { kind, bytes: MBARRIER_BYTES, address } } as const;
}

function waitOrArrive(e: Encoding): Decoded | undefined {
  const [base, uniform, inputs] = [e.register(24), e.uniformRegister(64), [e.register(32)]];
  if (e.form === 2) {
    const modifiers = ["PHASECHK", "TRANS64", e.bit(72) && "TRYWAIT"];
    const rest = { modifiers, outputs: [e.predicateOut(81)], inputs, clobbersShared: true };
    return { ...mbarrier("read", base, uniform, e), ...rest, mbarrier: "wait" };
  }
  const counts = ARRIVALS[e.field(84, 3)];
  if (e.form !== 4 || !counts) return undefined;
  const modifiers = ["ARRIVE", "TRANS64", e.bit(74) && "RED", e.bit(75) && "OPTOUT", counts !== "A1TR" && counts];
  const outputs = words(e.register(16), 2);
  return { ...mbarrier("atomic", base, uniform, e), modifiers, outputs, inputs, mbarrier: "arrive" };
}

function initialise(e: Encoding): Decoded | undefined {
  if (e.form !== 2 || e.field(72, 3) !== 1) return undefined;
  const [outputs, inputs] = [words(e.uniformRegister(16), 2), words(e.uniformRegister(32), 2)];
  const modifiers = ["EXCH", "64"];
  return { ...mbarrier("atomic", ZERO, e.uniformRegister(24), e), modifiers, outputs, inputs, mbarrier: "init" };
}

export const BULK: Decoders = {
  423: waitOrArrive,
  434: initialise,
  436: (e) => tensorCopy(e, "TMALDG", "read"),
  437: (e) => tensorCopy(e, "TMASTG", "write"),
  438: (e) => tensorCopy(e, "TMAREDG", "atomic"),
  442: (e) => bulkCopy(e, "BLKCP"),
  443: (e) => bulkCopy(e, "BLKRED"),
};
