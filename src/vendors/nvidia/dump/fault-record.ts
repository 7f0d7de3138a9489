/** Holds a replay's fault against what the hardware recorded of the program's. */
import type { FaultRecord, ProbeRecord } from "../../../execution/probe-file.js";
import type { ReplayedFault } from "../../../execution/replay-file.js";
import { type ByteSource, headOf } from "../../../formats/bytes.js";
import { decodeText } from "../../../formats/text/encoding.js";

/** `alike` is the same kind of fault at another address, or with no address to compare. */
export type Likeness = "same" | "alike" | "other";
export type ProgramFault = Pick<ProbeRecord, "trigger" | "errorCode" | "faultRecord">;

export const FAULT_PAGE_BYTES = 4096n;
export const ASSERT_ERROR = 710;
/** A trap gives it, and so do stray stores that hit the driver's own memory. */
export const VAGUE_ERROR = 719;
/** Kernels start on such a boundary wherever they are loaded. */
const CODE_ALIGNMENT = 128n;
/** With cores armed, a multiprocessor also reports a fault of the memory management unit. */
const MMU_ERROR = 0x17;
/** Among its causes is a wild address in the process's window on shared or local memory, which others have elsewhere. */
const ADDRESS_SPACE_ERROR = 0x10;
const LARGEST_LOG = 16 << 20;
const ASSERT_LINE = /([^/\s]{1,200}:\d+): .*? Assertion( `.*` failed\.)/;

export const bestOf = (all: Likeness[]): Likeness =>
  (["same", "alike"] as const).find((one) => all.includes(one)) ?? "other";

function pagesIn({ pages = [], warps = [] }: Partial<FaultRecord> = {}): { start?: bigint; access?: string }[] {
  const inWindows = warps.filter(({ error }) => error === ADDRESS_SPACE_ERROR).map(({ address }) => ({ address }));
  return [...pages, ...inWindows].map(({ address, ...rest }) => ({
    ...rest,
    start: address ? BigInt(address) - (BigInt(address) % FAULT_PAGE_BYTES) : undefined,
  }));
}

const warpsIn = (record?: FaultRecord) => record?.warps.filter(({ error }) => error !== MMU_ERROR) ?? [];
const holdsFault = (record?: FaultRecord): boolean => pagesIn(record).length + warpsIn(record).length > 0;

export function faultingPages({ faultRecord }: Pick<ProgramFault, "faultRecord">): bigint[] {
  return pagesIn(faultRecord).flatMap(({ start }) => start ?? []);
}

function likenessOfRecords(own: FaultRecord, other: FaultRecord, shifts: bigint[]): Likeness {
  const at = (address: bigint | undefined, moved: bigint | undefined, within: bigint): Likeness => {
    const distances =
      address === undefined || moved === undefined ? [] : shifts.map((shift) => moved - shift - address);
    return distances.some((distance) => distance < within && -distance < within) ? "same" : "alike";
  };
  const ofPages = pagesIn(own).flatMap(({ start, access }) =>
    pagesIn(other)
      .filter((page) => !access || !page.access || page.access === access)
      .map((page) => at(start, page.start, FAULT_PAGE_BYTES)),
  );
  const ofWarps = warpsIn(own).flatMap(({ error, pc, address }) =>
    warpsIn(other)
      .filter((warp) => warp.error === error && (BigInt(warp.pc) - BigInt(pc)) % CODE_ALIGNMENT === 0n)
      .map((warp) => at(BigInt(address), BigInt(warp.address), 1n)),
  );
  return bestOf([...ofPages, ...ofWarps]);
}

/** Without the block and the thread, which differ from run to run when many threads fail. */
export function assertsIn(log: ByteSource): string[] {
  const lines = decodeText(headOf(log, LARGEST_LOG))
    .split("\n")
    .filter((line) => line.includes(" Assertion `"));
  return [...new Set(lines.flatMap((line) => ASSERT_LINE.exec(line.slice(-4096))?.slice(1).join("") ?? []))];
}

/** Settles `isSameAssert`, if both the replay and the program's output have one. */
export function withAssertsOf(logs: ByteSource[], replayed: ReplayedFault): ReplayedFault {
  const { asserts, isSameAssert } = replayed;
  const printed = asserts && isSameAssert === undefined ? logs.flatMap(assertsIn) : [];
  return printed.length > 0 ? { ...replayed, isSameAssert: printed.some((line) => asserts?.includes(line)) } : replayed;
}

export function likenessOf(program: ProgramFault, replayed: ReplayedFault): Likeness {
  const { status, faultRecord, shifts, isSameAssert } = replayed;
  if (program.trigger === "hang") return status === undefined ? "alike" : "other";
  const own = program.faultRecord;
  // After a core, a warp may run on past its failed assert, and fault.
  const areAsserts = status === ASSERT_ERROR && program.errorCode === ASSERT_ERROR;
  if (own && faultRecord && !areAsserts && (holdsFault(own) || holdsFault(faultRecord))) {
    return likenessOfRecords(own, faultRecord, [0n, ...shifts.map(BigInt)]);
  }
  if (isSameAssert !== undefined) return isSameAssert ? "same" : "other";
  return status && status === program.errorCode ? "alike" : "other";
}
