/** Matches a kernel to the launches that the probe noted. */
import { isDeepStrictEqual } from "node:util";
import { functionName } from "../formats/demangle.js";
import { userFrame } from "../model/frames.js";
import type { RecentLaunch } from "../model/kernel.js";
import { groupBy } from "../util/lists.js";
import { type Grid, isOneBlock } from "../vendors/nvidia/dump/device.js";
import type { ParameterSlot } from "../vendors/nvidia/isa/attributes.js";
import { hasArguments, type Launch, mayHaveFaulted, UNKNOWN_KERNEL } from "./launches.js";

const SHOWN = { before: 8, after: 3 };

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

/** The launches that nothing in the core rules out, oldest first. */
export function matchingLaunches(
  launches: Launch[],
  symbol: string,
  grid: Grid | undefined,
  slots: ParameterSlot[],
): Launch[] {
  const fits = (known: unknown, noted: unknown) => known === undefined || isDeepStrictEqual(known, noted);
  return launches.filter(
    (launch) =>
      mayHaveFaulted(launch, !grid) &&
      launch.symbol === symbol &&
      (fits(grid?.size, launch.grid) || (launch.cooperative && isOneBlock(grid?.size))) &&
      fits(grid?.blockDim, launch.blockDim) &&
      hasArguments(launch, grid?.parameters, slots),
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
