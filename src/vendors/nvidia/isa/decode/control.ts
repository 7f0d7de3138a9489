/** Branches, convergence, barriers, and the instructions that pass values between lanes. */
import type { Operand, Register } from "../instruction.js";
import { builderOf, type Decoded, type Decoders, type Encoding, immediate, words } from "./encoding.js";

/** A jump's target is encoded in units of 4 bytes. sm_90 moved its lowest 8 bits to the destination field. */
function targetOf(e: Encoding): number {
  return 4 * (e.sm >= 90 ? e.signed(34, 48) * 256 + e.field(16, 8) : e.signed(34, 48));
}

function control(e: Encoding, name: string, inputs: Operand[] = [], rest: Partial<Decoded> = {}): Decoded {
  return { name, unit: "control", inputs: [e.predicateIn(87), ...inputs], ...rest };
}

const convergenceBarrier = (e: Encoding): Operand => immediate(e.field(16, 4));

function branch(e: Encoding): Decoded {
  const modifiers = [[undefined, "U", "DIV", "CONV"][e.field(32, 2)], e.bit(84) && "ANY"];
  const extra = !e.bit(91)
    ? []
    : e.bit(33)
      ? [{ ...e.uniformRegister(24), negate: e.bit(30) }]
      : [e.predicateIn(24, true)];
  return control(e, "BRA", extra, { modifiers, target: targetOf(e) });
}

function jump(e: Encoding, name: string, absolute: boolean, hasRegister: boolean): Decoded {
  const inputs = hasRegister ? words(e.bit(91) ? e.uniformRegister(24) : e.register(24), 2) : [];
  return control(e, name, inputs, { modifiers: [name !== "BRX" && (absolute ? "ABS" : "REL")], target: targetOf(e) });
}

function blockBarrier(e: Encoding): Decoded | undefined {
  const mode = ["SYNC", "ARV", "RED"][e.field(77, 2)];
  if (!mode) return undefined;
  const reduction = mode === "RED" && ["POPC", "AND", "OR"][e.field(74, 2)];
  // A barrier named by a register, or with a thread count, may wait for only a part of the block.
  const partial = e.form !== 5 || e.field(42, 12) !== 0;
  const inputs = reduction ? [e.predicateIn(87)] : [];
  const id = e.form === 1 || e.form === 2 ? e.register(32) : immediate(e.field(54, 4));
  const threads = e.form === 1 || e.form === 4 ? e.register(32) : immediate(e.field(42, 12));
  const blocking = mode === "ARV" ? undefined : ({ on: "named", id, threads, isPacked: e.form === 1 } as const);
  return { name: "BAR", unit: "control", modifiers: [mode, reduction, partial && "PARTIAL"], inputs, blocking };
}

const collective = builderOf("collective");

function shuffle(e: Encoding): Decoded {
  const lane = e.form === 4 || e.form === 7 ? immediate(e.field(53, 5)) : e.register(32);
  const limits = e.form === 2 || e.form === 7 ? immediate(e.field(40, 13)) : e.register(64);
  const mode = ["IDX", "UP", "DOWN", "BFLY"][e.field(58, 2)];
  return collective("SHFL", [e.predicateOut(81), e.register(16)], [e.register(24), lane, limits], mode);
}

function vote(e: Encoding, name: string, mask: Register, result: Register): Decoded {
  return collective(name, [mask, result], [e.predicateIn(87)], ["ALL", "ANY", "EQ"][e.field(72, 2)]);
}

function toUniform(e: Encoding): Decoded | undefined {
  return e.bit(84) ? undefined : collective("R2UR", [e.predicateOut(81), e.uniformRegister(16)], [e.register(24)]);
}

export const CONTROL: Decoders = {
  285: blockBarrier,
  321: (e) => control(e, "BSYNC", [convergenceBarrier(e)]),
  322: (e) => control(e, "BREAK", [convergenceBarrier(e)]),
  323: (e) => (e.form === 1 || e.form === 4 ? jump(e, "CALL", true, e.form === 1) : undefined),
  324: (e) => (e.form === 1 || e.form === 4 ? jump(e, "CALL", false, e.form === 1) : undefined),
  325: (e) => control(e, "BSSY", [convergenceBarrier(e)]),
  327: branch,
  328: (e) => {
    const isAll = e.form === 4 && e.sm >= 90;
    return control(e, "WARPSYNC", [isAll ? immediate(-1) : e.sm >= 90 ? e.register(24) : e.b()]);
  },
  329: (e) => jump(e, "BRX", false, true),
  333: (e) => control(e, "EXIT"),
  336: (e) => jump(e, "RET", e.bit(85), true),
  344: (e) => jump(e, "BRX", false, true),
  348: () => ({ name: "BPT", unit: "control" }),

  6: (e) => vote(e, "VOTE", e.register(16), e.predicateOut(81)),
  47: (e) => collective("ELECT", [e.predicateOut(81), e.uniformRegister(16)], [e.predicateIn(87)]),
  134: (e) => vote(e, "VOTEU", e.uniformRegister(16), e.predicateOut(81, true)),
  202: toUniform,
  204: (e) => {
    const operation = ["MAX", undefined, "MIN"][e.field(78, 2)];
    if (!operation || e.bit(74)) return undefined;
    return collective("CREDUX", [e.uniformRegister(16)], [e.register(24)], operation, e.bit(73) && "S32");
  },
  284: (e) =>
    e.field(78, 2) === 1 ? collective("B2R", [e.register(16), e.predicateOut(81)], [], "RESULT") : undefined,
  334: (e) => ({ ...collective("LEPC", words(e.register(16), 2), []), target: e.sm >= 90 ? e.signed(24, 32) : -16 }),
  // Only the moves of convergence barriers, which calls save and restore.
  341: (e) => {
    if (e.form === 7) return { name: "BMOV", unit: "opaque" };
    return e.field(24, 6) < 16 ? collective("BMOV", [e.register(16)], [immediate(e.field(24, 4))], "SAVE") : undefined;
  },
  342: (e) => (e.field(24, 6) < 16 ? collective("BMOV", [], [immediate(e.field(24, 4)), e.b()]) : undefined),
  393: shuffle,
  417: (e) => {
    if (!e.bit(79)) return undefined;
    return collective("MATCH", [e.register(16)], words(e.register(24), e.bit(73) ? 2 : 1), "ANY", e.bit(73) && "U64");
  },
  450: toUniform,
  452: (e) => {
    const operation = ["AND", "OR", "XOR", "SUM", "MIN", "MAX"][e.field(78, 3)];
    return collective("REDUX", [e.uniformRegister(16)], [e.register(24)], operation, e.bit(73) && "S32");
  },
};
