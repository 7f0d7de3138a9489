/** Finds machines that may be failing: a bug follows its kernel, but bad hardware faults in many kernels. */
import type { Occurrence, SuspectMachine } from "../model/group.js";
import type { Category } from "../model/report.js";
import { buckets, sumOf } from "../util/lists.js";

/** What failing hardware can cause. It cannot cause a compile error, or a program's asking for too much memory. */
const MAY_BE_HARDWARE = new Set<Category>([
  "memory-fault",
  "misaligned-address",
  "illegal-instruction",
  "hang",
  "hardware",
]);
const MIN_KERNELS = 3;
/** How many machines chance alone may be expected to single out. */
const MAX_FALSE_ALARMS = 0.25;

export function suspectMachines(occurrences: Occurrence[]): SuspectMachine[] {
  const devices = outliers(occurrences, (one) => deviceOf(one) && `${one.process.host} ${deviceOf(one)}`);
  const explained = new Set(devices.flat());
  const hosts = outliers(
    occurrences.filter((one) => !explained.has(one)),
    ({ process }) => process.host,
  );
  const describe = (faults: Occurrence[], device?: string): SuspectMachine => ({
    host: faults[0]?.process.host,
    device,
    kernels: kernelsOf(faults),
    count: faults.length,
  });
  return [
    ...devices.map((faults) => describe(faults, faults[0] && deviceOf(faults[0]))),
    ...hosts.map((faults) => describe(faults)),
  ];
}

/** A device's number means nothing without its host. */
function deviceOf({ process }: Occurrence): string | undefined {
  return process.deviceId ?? (process.host === undefined ? undefined : process.device?.toString());
}

function kernelsOf(faults: Occurrence[]): string[] {
  return buckets(faults, ({ kernel }) => kernel).map(([kernel]) => kernel);
}

/** For each machine that stands out, the faults whose signatures occur mostly on it. */
function outliers(occurrences: Occurrence[], machineOf: (one: Occurrence) => string | undefined): Occurrence[][] {
  const machines = buckets(occurrences, machineOf).length;
  if (machines < 2) return [];
  const candidates = occurrences.filter(({ category, kernel }) => kernel && MAY_BE_HARDWARE.has(category));
  const local = buckets(candidates, ({ signature }) => signature).flatMap(([, faults]) => {
    const [[, mostly] = ["", []]] = buckets(faults, machineOf);
    return mostly.length > faults.length / 2 ? mostly : [];
  });
  const scored = buckets(local, machineOf).map(([, faults]) => ({ faults, kernels: kernelsOf(faults).length }));
  const total = sumOf(scored, ({ kernels }) => kernels);
  return scored.flatMap(({ faults, kernels }) => {
    // In a large fleet, every machine has seen a few one-off bugs.
    const usual = Math.max(total - kernels, 1) / (machines - 1);
    return kernels >= MIN_KERNELS && machines * chanceOfAtLeast(kernels, usual) < MAX_FALSE_ALARMS ? [faults] : [];
  });
}

/** The upper tail of a Poisson distribution. */
function chanceOfAtLeast(count: number, mean: number): number {
  let below = 0;
  for (let events = 0, logChance = -mean; events < count; logChance += Math.log(mean / ++events)) {
    below += Math.exp(logChance);
  }
  return 1 - below;
}
