/** The words that the tables of error bits are written in. Each meaning completes "the kernel …". */
import type { Access } from "../../../../model/kernel.js";
import type { Category } from "../../../../model/report.js";

/** The parts of a core that report errors. Each has an info register. */
export type CoreUnit = "vec" | "mte" | "cube" | "ccu" | "ifu" | "biu" | "fixp" | "l1" | "sc";

export const UNIT_NAMES: Record<CoreUnit, string> = {
  vec: "vector unit",
  mte: "copy engine, MTE",
  cube: "cube unit",
  ccu: "scalar unit",
  ifu: "instruction fetch",
  biu: "bus interface",
  fixp: "cube output stage, FIXP",
  l1: "L1 load unit",
  sc: "core controller",
};

export const CATEGORY_OF = {
  "global-address": "memory-fault",
  "on-chip-address": "memory-fault",
  "code-address": "memory-fault",
  collision: "memory-fault",
  alignment: "misaligned-address",
  instruction: "illegal-instruction",
  "not-finite": "trap",
  arithmetic: "trap",
  control: "trap",
  timeout: "hang",
  hardware: "hardware",
} satisfies Record<string, Category>;

/** What the user has to look for. */
export type ErrorKind = keyof typeof CATEGORY_OF;

export interface BitMeaning {
  trouble: ErrorKind;
  text: string;
  access?: Access["kind"];
}

export type BitTable = Partial<Record<CoreUnit, Record<number, BitMeaning>>>;

const as =
  (trouble: ErrorKind, access?: Access["kind"]) =>
  (text: string): BitMeaning => ({ trouble, text, ...(access && { access }) });

export const badGlobal = as("global-address");
export const arithmetic = as("arithmetic");
export const control = as("control");
export const illegal = as("instruction");
export const timeout = as("timeout");
export const badFetch = as("code-address")("tried to fetch an instruction from a bad address");
export const ecc = (where: string) => as("hardware")(`hit an uncorrectable ECC error in ${where}`);
export const worn = (where: string) => as("hardware")(`hit too many corrected ECC errors in ${where}`);
export const parity = (where: string) => as("hardware")(`hit a parity error in ${where}`);
export const broken = (what: string) => as("hardware")(`was stopped by ${what}`);
export const invalid = (what: string) => illegal(`gave an instruction an invalid ${what}`);
export const misaligned = (what: string) => as("alignment")(`used a misaligned ${what}`);
export const notFinite = (where: string) => as("not-finite")(`met NaN or Inf in ${where}`);
export const collision = (where: string) => as("collision")(`read and wrote one address of ${where} at once`);
export const outside = (where: string) => as("on-chip-address")(`accessed an address outside ${where}`);
export const readPast = (where: string) => as("on-chip-address", "read")(`read past the end of ${where}`);
export const wrotePast = (where: string) => as("on-chip-address", "write")(`wrote past the end of ${where}`);

export const UB = "the unified buffer (UB)";
export const COPY_GLOBAL = badGlobal("copied from or to a bad address in global memory");
