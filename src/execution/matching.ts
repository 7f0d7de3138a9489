/** Matches what a dump or a log says of a kernel to the recorded launches. */
import { isDeepStrictEqual } from "node:util";
import { bareName, functionName } from "../formats/demangle.js";
import type { Dim3 } from "../model/common.js";
import { userFrame } from "../model/frames.js";
import type { RecentLaunch } from "../model/kernel.js";
import { groupBy } from "../util/lists.js";
import { type Launch, UNKNOWN_KERNEL } from "./launches.js";

const SHOWN = { before: 8, after: 3 };

/** A launch as a dump shows it while its kernel still runs. */
export interface RunningGrid {
  size?: Dim3;
  blockDim?: Dim3;
  /** Absent where each block is alone. */
  cluster?: Dim3;
  parameters?: Buffer;
}

/** What a dump or a log says of the launch that faulted. What it leaves out rules out none. */
export interface LaunchClues {
  /** Mangled. */
  symbol?: string;
  /** For a log, which has no symbol: the kernel's `bareName`. */
  name?: string;
  running?: RunningGrid;
  /** Where the arguments lie, if the kernel's code tells. */
  layout?: Launch["layout"];
}

/** The value that every item gives, if they all give the same. */
export function agreed<Item, Value>(items: readonly Item[], value: (item: Item) => Value): Value | undefined {
  const [first, ...others] = items.map(value);
  return others.every((other) => isDeepStrictEqual(other, first)) ? first : undefined;
}

/** Undefined too when the probe could not see which kernel ran. */
export function agreedSymbol(launches: Launch[]): string | undefined {
  const symbol = agreed(launches, (launch) => launch.symbol);
  return symbol === UNKNOWN_KERNEL ? undefined : symbol;
}

export function isOneBlock(size: Dim3 | undefined): boolean {
  return size?.every((length) => length === 1) ?? false;
}

function fitsGrid(launch: Launch, { size, blockDim, parameters }: RunningGrid, layout = launch.layout ?? []): boolean {
  const fits = (seen: unknown, recorded: unknown) => !seen || !recorded || isDeepStrictEqual(seen, recorded);
  return (
    // A core gives a cooperative launch one block, whatever it had.
    (fits(size, launch.grid) || (launch.cooperative && isOneBlock(size))) &&
    fits(blockDim, launch.blockDim) &&
    // The padding between arguments is whatever the launcher's memory held.
    layout.every(({ offset, bytes }) =>
      fits(parameters?.subarray(offset, offset + bytes), launch.parameters?.subarray(offset, offset + bytes)),
    )
  );
}

/**
 * The launches that may have faulted, oldest first. With cores armed, a kernel whose last store faults still finishes,
 * and a wait for it succeeds; no kernel runs after it. So if the kernel may have exited, the last finished launch of
 * each stream counts too.
 */
export function matchLaunches(launches: Launch[], clues: LaunchClues, mayHaveExited = !clues.running): Launch[] {
  const { symbol, name, running, layout } = clues;
  return launches.filter(
    (launch) =>
      !launch.ruledOut &&
      (!launch.finished || (mayHaveExited && launch.lastFinished)) &&
      (symbol === undefined || launch.symbol === symbol) &&
      (name === undefined || bareName(functionName(launch.symbol)) === name) &&
      (!running || fitsGrid(launch, running, layout)),
  );
}

function argumentsKey({ parameters, layout }: Launch): string | undefined {
  return (
    layout?.map(({ offset, bytes }) => parameters?.toString("hex", offset, offset + bytes)).join() ??
    parameters?.toString("hex")
  );
}

/** Groups launches that would run alike. */
export function alikeLaunches(launches: Launch[]): Launch[][] {
  const keyOf = (launch: Launch) => [launch.symbol, launch.grid, launch.blockDim, argumentsKey(launch)].join(" ");
  return [...groupBy(launches, keyOf).values()];
}

/** The launches around the first that may have faulted. One is marked only when it alone can have. */
export function launchesAround(all: Launch[], candidates: Launch[]): RecentLaunch[] | undefined {
  const at = candidates[0] ? all.indexOf(candidates[0]) : all.length - 1;
  const shown = all.slice(Math.max(0, at - SHOWN.before), at + 1 + SHOWN.after).map((launch) => ({
    kernel: functionName(launch.symbol),
    ...(launch.grid.includes(0) ? {} : { grid: launch.grid, blockDim: launch.blockDim }),
    from: userFrame(launch.stack),
    faulted: (candidates.length === 1 && candidates[0] === launch) || undefined,
  }));
  return shown.length > 0 ? shown : undefined;
}

/** Rules out every launch that would not run as the one with that id does. */
export function narrowedTo(launches: Launch[], id: string): Launch[] {
  const alike = alikeLaunches(matchLaunches(launches, {})).find((group) => group.some((launch) => launch.id === id));
  return launches.map((launch) => (!alike || alike.includes(launch) ? launch : { ...launch, ruledOut: true }));
}
