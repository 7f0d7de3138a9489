/** A deadlock at barriers, in words. */
import type { Barrier, StuckBlocks, WarpsAt } from "../model/barriers.js";
import { describeName } from "../model/operands.js";
import { sumOf } from "../util/lists.js";
import { ranges } from "../util/ranks.js";
import { plural } from "../util/units.js";
import { joined } from "../util/words.js";
import { describeLoad } from "./copies.js";
import { dim3, placeOf } from "./phrases.js";
import type { CauseOf } from "./suspects.js";

const MOST_BLOCKS_NAMED = 3;

export const describeWarps = (warps: number[]): string => `${warps.length === 1 ? "warp" : "warps"} ${ranges(warps)}`;
const warpsDo = (warps: number[], one: string, many: string) =>
  `${describeWarps(warps)} ${warps.length === 1 ? one : many}`;
const at = (place: string | undefined): string => (place ? ` at \`${place}\`` : "");

export const acrossCluster = ({ peer }: Pick<WarpsAt, "peer">): string => (peer ? " across the cluster" : "");

export function barrierName({ kind, address, id }: Barrier): string {
  if (kind === "mbarrier") return `the mbarrier at ${address}`;
  if (kind === "named") return id === 0 ? "barrier 0 (__syncthreads)" : `named barrier ${id}`;
  return kind === "cluster" ? "the cluster's barrier" : "the block's pool of registers";
}

/** Follows the barrier's name. */
export function barrierState({ kind, count = 0, arrived, bytes }: Barrier): string {
  if (kind === "cluster") return "awaits the rest of the cluster";
  if (kind === "registers") return `cannot give ${count} to each thread`;
  if (kind === "named") return `takes ${count} threads, of which ${arrived} wait there`;
  if (count === 0 || arrived === undefined) return "holds no valid count";
  const all = plural(count, "arrival");
  const missing =
    arrived === 0 ? `awaits ${count > 1 ? "all " : ""}its ${all}` : `awaits ${count - arrived} of its ${all}`;
  const arrivals = arrived < count ? missing : `has had its ${all}`;
  if (!bytes) return arrivals;
  const link = arrived < count ? "and" : "but";
  return `${arrivals}, ${link} ${bytes > 0 ? `still awaits ${plural(bytes, "byte")}` : `got ${plural(-bytes, "byte")} more than it expects`}`;
}

function transferText({ expects = [], copies }: CauseOf<"barrier-deadlock">): string | undefined {
  if (!copies) return undefined;
  const brought = copies.map(({ count = 1, ...copy }) => {
    const what = copy.map ? ` through ${describeName(copy.map, "tensor map")}` : "";
    const subject =
      count > 1 ? `${count} copies${at(copy.place)}${what} each bring` : `the copy${at(copy.place)}${what} brings`;
    return `${subject} ${describeLoad(copy)}`;
  });
  const expected = `it is told to expect ${plural(
    sumOf(expects, ({ bytes }) => bytes),
    "byte",
  )}${at(expects[0]?.place)}`;
  return `${expected}, and ${brought.join(", and ") || "no copy follows"}`;
}

export function describeDeadlock(cause: CauseOf<"barrier-deadlock">): string {
  const { barrier, warps, exited, arrivers = [], place } = cause;
  const lacksArrivals = barrier.kind === "mbarrier" && barrier.arrived !== barrier.count;
  const sources = arrivers.map((some) => `${describeWarps(some.warps)}${acrossCluster(some)}${at(some.place)}`);
  const arrivals = sources.length > 0 && `its arrivals come from ${sources.join(" and ")}`;
  return joined(
    [
      `${warpsDo(warps, "waits", "wait")} on ${barrierName(barrier)}, which ${barrierState(barrier)}`,
      transferText(cause),
      lacksArrivals && joined([!!barrier.arrived && place && `its count is set${at(place)}`, arrivals], ", and "),
      exited.length > 0 && warpsDo(exited, "has exited", "have exited"),
      "no warp is left that can go on",
    ],
    "; ",
  );
}

export function describeBlocks({ count, blocks }: StuckBlocks): string {
  if (count <= MOST_BLOCKS_NAMED) return `${count === 1 ? "block" : "blocks"} ${blocks.map(dim3).join(", ")}`;
  return `${count} blocks alike, from ${dim3(blocks[0] ?? [0, 0, 0])}`;
}

export const placeOfWarps = ({ at: frame }: WarpsAt): string => placeOf(frame) || (frame.pc ?? "");

/** For each barrier a heading, and then a row of three cells for the warps at each line. */
export function barrierRows({ barriers, exited }: StuckBlocks): { heading: string; rows: string[][] }[] {
  const row = (one: string, many: string) => (some: WarpsAt) => [
    warpsDo(some.warps, one, many) + acrossCluster(some),
    placeOfWarps(some),
    some.at.source?.trim() ?? "",
  ];
  const parts = barriers.map((barrier) => ({
    heading: `${barrierName(barrier)} ${barrierState(barrier)}`,
    rows: [...barrier.waiters.map(row("waits", "wait")), ...(barrier.arrivers ?? []).map(row("arrives", "arrive"))],
  }));
  return exited.length > 0 ? [...parts, { heading: warpsDo(exited, "has exited", "have exited"), rows: [] }] : parts;
}
