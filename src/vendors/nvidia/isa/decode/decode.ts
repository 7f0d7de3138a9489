import type { Instruction } from "../instruction.js";
import { BULK } from "./bulk.js";
import { CONTROL } from "./control.js";
import { DOUBLE } from "./double.js";
import { type Decoded, Encoding } from "./encoding.js";
import { FLOAT, HALF_IMMEDIATE } from "./float.js";
import { INTEGER, UNIFORM_ONLY, UNIFORM_TWINS } from "./integer.js";
import { MEMORY, UNIFORM_MEMORY } from "./memory.js";
import { decodeOpaque } from "./opaque.js";

/** The architectures whose encodings were compared with nvdisasm's reading. */
export const isDecodable = (sm: number): boolean => sm >= 70 && sm <= 121;

function decodeModelled(e: Encoding): Decoded | undefined {
  const twin = UNIFORM_TWINS.get(e.operation);
  const uniformOnly = UNIFORM_ONLY[e.operation] ?? UNIFORM_MEMORY[e.operation];
  e.uniform = twin !== undefined || uniformOnly !== undefined;
  const other = uniformOnly ?? MEMORY[e.operation] ?? CONTROL[e.operation] ?? BULK[e.operation];
  if (other) return other(e);
  if (e.hasBindlessConstant()) return undefined;
  const operation = twin ?? e.operation;
  return INTEGER[operation]?.(e) ?? (FLOAT[operation] ?? HALF_IMMEDIATE[operation])?.(e) ?? DOUBLE[operation]?.(e);
}

/** Decodes the 16 bytes at `offset`. Any bytes give an instruction, if only an unknown one. */
export function decode(code: Buffer, offset: number, sm: number): Instruction {
  const e = new Encoding(code, offset, sm);
  const decoded = decodeModelled(e) ?? decodeOpaque(e) ?? { name: "?", unit: "unknown" };
  const { modifiers = [], outputs = [], inputs = [], uniform = e.uniform } = decoded;
  return {
    ...decoded,
    uniform,
    modifiers: modifiers.filter((modifier) => typeof modifier === "string"),
    guard: e.predicateIn(12, uniform || hasUniformGuard(decoded, e)),
    outputs,
    inputs,
  };
}

const UNIFORM_SYNCS = 0x1b2;

function hasUniformGuard({ name }: Decoded, { operation }: Encoding): boolean {
  return /^(U|C?S2UR$|(LD|ST)TM$)/.test(name) || operation === UNIFORM_SYNCS;
}
