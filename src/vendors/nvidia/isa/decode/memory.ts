/** Loads, stores, atomics, reductions and asynchronous copies. */
import { type AddressOperand, type MemoryUse, type Register, RZ, type Space } from "../instruction.js";
import { type Decoded, type Decoders, type Encoding, words } from "./encoding.js";

interface DataType {
  name?: string;
  bytes: number;
}

/** "U8:1 :4" lists types by their code, each with its bytes. A dash is a code that is not used. */
function types(list: string): (DataType | undefined)[] {
  return list.split(" ").map((entry) => {
    const [name, bytes] = entry.split(":");
    return bytes ? { name: name || undefined, bytes: Number(bytes) } : undefined;
  });
}

const PLAIN_TYPES = types("U8:1 S8:1 U16:2 S16:2 :4 64:8 128:16 128:16");
const ATOMIC_TYPES = types(":4 S32:4 64:8 F32:4 F16x2:4 S64:8 F64:8");
const ATOMIC_TYPES_90 = types(":4 S32:4 64:8 S64:8 128:16");
const FLOAT_ATOMIC_TYPES = types(
  "F16x2:4 F16x4:8 F16x8:16 BF16x2:4 BF16x4:8 BF16x8:16 - - - F32:4 F32x2:8 F32x4:16 - - - F64:8",
);
const ATOMIC_OPERATIONS = "ADD MIN MAX INC DEC AND OR XOR EXCH".split(" ");

const ZERO: Register = { kind: "register", slot: RZ };

const registers = (e: Encoding, at: number, type: DataType): Register[] =>
  words(e.register(at), Math.ceil(type.bytes / 4));
const isOnChip = (space: Space): boolean => space === "shared" || space === "local";

function addressOf(space: Space, base: Register[], offset: number, uniform: Register[] = []): AddressOperand {
  return { space, base, scale: 1, uniform, offset };
}

function onChipAddress(e: Encoding, space: Space, uniformAt: number, scaled: boolean): AddressOperand {
  const scale = scaled ? ([1, 4, 8, 16][e.field(78, 2)] ?? 1) : 1;
  const uniform = e.bit(91) ? [e.uniformRegister(uniformAt)] : [];
  return { space, base: [e.register(24)], scale, uniform, offset: e.signed(40, 24) };
}

/** How an instruction reads its uniform register, if it has one. */
interface WideLayout {
  uniformAt: number;
  isPair: boolean;
  isDescriptor: boolean;
  offset: number;
}

function wideAddress(
  e: Encoding,
  space: Space,
  { uniformAt, isPair, isDescriptor, offset }: WideLayout,
): AddressOperand {
  const base = words(e.register(24), (e.bit(91) ? isPair : e.bit(72)) ? 2 : 1);
  const address = addressOf(space, base, offset);
  if (!e.bit(91)) return address;
  const uniform = e.uniformRegister(uniformAt);
  return e.sm >= 80 && isDescriptor ? { ...address, descriptor: uniform } : { ...address, uniform: words(uniform, 2) };
}

function plainAddress(e: Encoding, space: Space, uniformAt: number): AddressOperand {
  if (isOnChip(space)) return onChipAddress(e, space, uniformAt, space === "shared");
  const offset = space === "generic" && !e.bit(91) ? e.signed(32, 32) : e.signed(40, 24);
  return wideAddress(e, space, { uniformAt, isPair: e.bit(90), isDescriptor: e.bit(76), offset });
}

function access(name: string, memory: MemoryUse, modifiers: (string | undefined)[], rest: Partial<Decoded>): Decoded {
  const isWide = memory.address.space === "global" || memory.address.space === "generic";
  return { name, unit: "memory", memory, modifiers: [isWide && "E", ...modifiers], ...rest };
}

function load(e: Encoding, name: string, space: Space): Decoded | undefined {
  const type = PLAIN_TYPES[e.field(73, 3)];
  if (!type) return undefined;
  // This field counts predicates downward, so that zero is "always".
  const enable = e.predicateIn(64);
  const enabled = isOnChip(space) || e.field(64, 4) === 0 ? {} : { enable: { ...enable, slot: enable.slot ^ 7 } };
  const memory: MemoryUse = { kind: "read", bytes: type.bytes, address: plainAddress(e, space, 32), ...enabled };
  return access(name, memory, [type.name], { outputs: registers(e, 16, type) });
}

function store(e: Encoding, name: string, space: Space): Decoded | undefined {
  const type = PLAIN_TYPES[e.field(73, 3)];
  if (!type) return undefined;
  const inputs = registers(e, space === "generic" && !e.bit(91) ? 64 : 32, type);
  return access(name, { kind: "write", bytes: type.bytes, address: plainAddress(e, space, 64) }, [type.name], {
    inputs,
  });
}

function atomicAddress(e: Encoding, space: Space, isReduction: boolean, isFloat: boolean): AddressOperand {
  if (isOnChip(space)) return onChipAddress(e, space, 64, true);
  const layout = {
    uniformAt: 64,
    isPair: e.bit(isReduction ? 90 : 70),
    isDescriptor: e.bit(71),
    offset: e.signed(40, 24),
  };
  if (e.sm < 100 || !e.bit(91)) return wideAddress(e, space, layout);
  if (isReduction) return wideAddress(e, space, { ...layout, isPair: true, isDescriptor: e.bit(90) });
  const isDescriptor = e.bit(isFloat ? 90 : 76);
  return wideAddress(e, space, { ...layout, isPair: e.bit(63), isDescriptor, offset: e.signed(40, 23) });
}

function atomic(e: Encoding, name: string, space: Space, variant?: "float" | "swap"): Decoded | undefined {
  const integerTypes = e.sm >= 90 ? ATOMIC_TYPES_90 : ATOMIC_TYPES;
  const type = variant === "float" ? FLOAT_ATOMIC_TYPES[e.field(73, 4)] : integerTypes[e.field(73, 3)];
  if (!type) return undefined;
  const isReduction = name.startsWith("RED");
  const code = variant === "float" ? e.field(88, 2) : e.field(87, isReduction ? 3 : 4);
  const operation = variant === "swap" ? (e.bit(87) ? "CAST" : "CAS") : ATOMIC_OPERATIONS[code];
  const inputs = [...registers(e, 32, type), ...(variant === "swap" ? registers(e, 64, type) : [])];
  const [flag, old] = [[e.predicateOut(81)], registers(e, 16, type)];
  const outputs = isReduction ? [] : space !== "shared" ? [...flag, ...old] : e.form === 2 ? flag : old;
  const address = atomicAddress(e, space, isReduction, variant === "float");
  return access(name, { kind: "atomic", bytes: type.bytes, address }, [operation, type.name], { inputs, outputs });
}

function asyncCopy(e: Encoding): Decoded | undefined {
  const type = PLAIN_TYPES[e.sm >= 100 ? 4 + e.field(74, 2) : e.field(73, 3)];
  if (!type) return undefined;
  const copyTo = addressOf("shared", [e.register(16)], e.signed(44, 20));
  const layout = { uniformAt: 64, isPair: e.sm >= 100 || e.bit(70), isDescriptor: e.bit(76), offset: e.signed(32, 12) };
  const address = wideAddress(e, "global", layout);
  // In this form the uniform register belongs to the shared address.
  if (e.form === 6) {
    copyTo.uniform = [e.uniformRegister(64)];
    Object.assign(address, { uniform: [], descriptor: undefined });
  }
  const memory: MemoryUse = { kind: "read", bytes: type.bytes, address, copyTo, enable: e.predicateIn(87) };
  return access("LDGSTS", memory, [type.name, e.bit(82) ? "ZFILL" : undefined], {});
}

/** LDSM and STSM, for which each lane gives the address of one 16-byte row of a matrix. */
function matrix(e: Encoding, kind: "read" | "write"): Decoded {
  const count = 1 << e.field(72, 2);
  const memory: MemoryUse = { kind, bytes: 16, address: onChipAddress(e, "shared", kind === "read" ? 32 : 64, false) };
  const modifiers = [count > 1 ? String(count) : undefined];
  if (kind === "read") return access("LDSM", memory, modifiers, { outputs: words(e.register(16), count) });
  return access("STSM", memory, modifiers, { inputs: words(e.register(32), count) });
}

function constantLoad(e: Encoding, name: string, index: Register, offset: number): Decoded | undefined {
  const type = PLAIN_TYPES[e.field(73, 3)];
  if (!type) return undefined;
  const address = { ...addressOf("constant", [index], offset), bank: e.field(54, 5) };
  return access(name, { kind: "read", bytes: type.bytes, address }, [type.name], { outputs: registers(e, 16, type) });
}

/** Asks whether a generic address lies in a space. It accesses no memory. */
function querySpace(e: Encoding): Decoded | undefined {
  const space = ["G", "L", "S"][e.field(73, 2)];
  if (!space || e.bit(91) || !e.bit(72) || e.field(40, 24) !== 0) return undefined;
  const outputs = [e.predicateOut(81), e.register(16)];
  return { name: "QSPC", unit: "collective", modifiers: ["E", space], outputs, inputs: words(e.register(24), 2) };
}

export const MEMORY: Decoders = {
  59: (e) => matrix(e, "read"),
  68: (e) => matrix(e, "write"),
  384: (e) => load(e, "LD", "generic"),
  385: (e) => load(e, "LDG", "global"),
  386: (e) => (e.bit(91) || e.field(78, 2) ? undefined : constantLoad(e, "LDC", e.register(24), e.signed(38, 16))),
  387: (e) => load(e, "LDL", "local"),
  388: (e) => load(e, "LDS", "shared"),
  389: (e) => store(e, "ST", "generic"),
  390: (e) => store(e, "STG", "global"),
  391: (e) => store(e, "STL", "local"),
  392: (e) => store(e, "STS", "shared"),
  394: (e) => atomic(e, "ATOM", "generic"),
  395: (e) => atomic(e, "ATOM", "generic", "swap"),
  396: (e) => atomic(e, "ATOMS", "shared"),
  397: (e) => atomic(e, "ATOMS", "shared", "swap"),
  398: (e) => atomic(e, e.sm >= 90 ? "REDG" : "RED", "global"),
  418: (e) => atomic(e, "ATOM", "generic", "float"),
  419: (e) => atomic(e, "ATOMG", "global", "float"),
  422: (e) => atomic(e, "REDG", "global", "float"),
  424: (e) => atomic(e, "ATOMG", "global"),
  425: (e) => atomic(e, "ATOMG", "global", "swap"),
  426: querySpace,
  430: asyncCopy,
};

export const UNIFORM_MEMORY: Decoders = {
  185: (e) => (e.bit(91) ? undefined : constantLoad(e, "LDC", ZERO, e.signed(38, 16))),
  187: (e) => (e.form === 5 ? constantLoad(e, "LDC", e.register(24), e.signed(38, 16)) : undefined),
  428: (e) => (e.form === 3 ? constantLoad(e, "LDCU", e.register(24), e.signed(37, 17)) : undefined),
};
