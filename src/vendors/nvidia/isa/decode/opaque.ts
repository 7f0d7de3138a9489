/** Instructions that are known only by what they may write. Naming too many registers is safe; too few is not. */
import { FILES, type Register } from "../instruction.js";
import { type Decoded, type Encoding, words } from "./encoding.js";

type Writes = (e: Encoding) => Register[];

const nothing: Writes = () => [];
const vector =
  (count: number): Writes =>
  (e) =>
    words(e.vectorRegister(16), count);
const uniform =
  (count: number): Writes =>
  (e) =>
    words(e.uniformRegister(16), count);
const predicate: Writes = (e) => [e.predicateOut(81, false)];
const predicates: Writes = (e) => [e.predicateOut(81, false), e.predicateOut(84, false)];
const uniformPredicates: Writes = (e) => [e.predicateOut(81, true), e.predicateOut(84, true)];
const every =
  (first: number): Writes =>
  () =>
    words({ kind: "register", slot: first }, 7);
const all =
  (...parts: Writes[]): Writes =>
  (e) =>
    parts.flatMap((part) => part(e));
/** A conversion writes a pair when its size field says 8 bytes. */
const converted: Writes = (e) => words(e.vectorRegister(16), e.field(75, 2) === 3 ? 2 : 1);
const texture: Writes = (e) => [...vector(2)(e), ...words(e.vectorRegister(64), 2), ...predicate(e)];
/** For an HGMMA of N columns the field holds N / 8 - 1, and the accumulator has at most N / 2 registers. */
const accumulator: Writes = (e) => words(e.vectorRegister(16), 4 * (e.field(53, 5) + 1));

/** LDTM writes the count of registers in this field, times at most four, by its shape. */
const tensorMemory: Writes = (e) => words(e.vectorRegister(16), Math.min(128, 4 << e.field(83, 3)));

/** Mnemonics with their operations, in hexadecimal. */
const GROUPS: [Writes, string][] = [
  [nothing, "PMTRIG 1, PREEXIT 2d, ACQBULK 2e, NOP 118, DEPBAR 11a, ENDCOLLECTIVE 11b, YIELD 146, NANOSLEEP 15d"],
  [nothing, "BMOV 156 157, WARPGROUPSET 15e, CCTL 18f, CCTLL 190, CCTLT 191, MEMBAR 192, SUST 19b 19c 19d 19e"],
  [nothing, "SURED 19f 1a0, ERRBAR 1ab, LDGDEPBAR 1af, ARRIVES 1b0, UTMACMDFLUSH 1b7"],
  [nothing, "UTMAPF 1b8, UTMACCTL 1b9, UBLKPF 1bc, WARPGROUP 1c5, FENCE 1c6, USETSHMSZ 1c9"],
  [
    vector(1),
    "P2R 3, FSET a, VIMNMX3 f, PRMT 16, FMUL 20, FADD 21, FSWZADD 22, FFMA 23, IDP 26, HADD2 30, HFMA2 31 35",
  ],
  [vector(1), "HMUL2 32, HSET2 33, VIADD 36, I2I 38, I2IP 39, MOVM 3a, F2FP 3e, F2IP 43, VIADDMNMX 46, VHMNMX 47"],
  [vector(1), "FMNMX3 76, F2F 104, F2I 105, I2F 106, FRND 107, MUFU 108, BMOV 155"],
  [all(vector(1), predicates), "FMNMX 9, VABSDIFF4 15, HMNMX2 40, VIMNMX 48, B2R 11c, MATCH 1a1, QSPC 1aa"],
  [vector(2), "MOV 2, SEL 7, DMUL 28, DADD 29, DFMA 2b, LDC 182, SYNCS 1b1, GETLMEMBASE 1c0"],
  [converted, "F2F 110, F2I 111, I2F 112, FRND 113"],
  [all(vector(2), predicates), "IMNMX 17"],
  [vector(4), "IMMA 37, HMMA 3c, BMMA 3d"],
  [vector(8), "DMMA 3f"],
  [accumulator, "HGMMA 1f0"],
  [vector(128), "IGMMA 1f1, BGMMA 1f2, QGMMA 1f3"],
  [tensorMemory, "LDTM 1ee"],
  [nothing, "UVIRTCOUNT 4c, UTCBAR 1e9, UTCHMMA 1ea, STTM 1ed"],
  [all(uniform(1), uniformPredicates), "UTCATOMSWS 1e3"],
  [predicates, "ISETP c, PLOP3 1d 1e 1f, DSETP 2a, HSETP2 34"],
  [every(FILES.P), "R2P 4"],
  [every(FILES.UP), "UR2UP 84"],
  [all(vector(2), predicate), "SYNCS 1a7"],
  [all(vector(4), predicate), "SUATOM 193 194 195 196, SULD 197 198 199 19a, SUQUERY 1b3"],
  [texture, "TEX 160 161 162, TLD4 163 164 165, TLD 166 167 168, TMML 169 16a 16b, TXD 16c 16d 16e, TXQ 16f 170 171"],
  [all(uniform(1), predicate), "ELECT 2f, R2UR ca"],
  [uniform(1), "UFSEL 51, UFADD 54, UFFMA 55, UFMUL 56, UI2FP 5e, UP2UR 83, UPRMT 96, UF2FP ba, CREDUX cc"],
  [uniform(2), "UI2F 5a, UF2I 5c, UMOV 82, USEL 87, ULDC b8 b9 bb, SYNCS 1b2, ULEPC 1ce"],
  [uniformPredicates, "UFSETP 53, UISETP 8c, UPLOP3 9d 9e 9f, USETMAXREG 1c8"],
  [all(uniform(2), uniformPredicates), "UIADD3 97, UCLEA bc"],
];

/** These write shared memory, or wait for other blocks that may. */
const SHARED_WRITERS = "STAS 1bd, REDAS 1be, UCGABAR 1c7";

function entriesOf(list: string, writes: Writes, clobbersShared: boolean) {
  return list.split(", ").flatMap((entry) => {
    const [name = "", ...operations] = entry.split(" ");
    return operations.map((operation) => [Number.parseInt(operation, 16), { name, writes, clobbersShared }] as const);
  });
}

const OPAQUE = new Map([
  ...GROUPS.flatMap(([writes, list]) => entriesOf(list, writes, false)),
  ...entriesOf(SHARED_WRITERS, nothing, true),
]);

function blockingOf(name: string, e: Encoding): Decoded["blocking"] {
  if (name === "UCGABAR") return e.form === 6 ? { on: "cluster" } : undefined;
  return name === "USETMAXREG" && e.bit(73) ? { on: "registers", count: e.field(32, 10) } : undefined;
}

export function decodeOpaque(e: Encoding): Decoded | undefined {
  if (e.sm >= 100 && e.operation === 0x35)
    return { name: "IADD", unit: "opaque", outputs: all(vector(2), predicate)(e) };
  const known = OPAQUE.get(e.operation);
  if (!known) return undefined;
  const { name, writes, clobbersShared } = known;
  return { name, unit: "opaque", outputs: writes(e), clobbersShared, blocking: blockingOf(name, e) };
}
