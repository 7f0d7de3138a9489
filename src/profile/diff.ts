/** What got slower from one profile to another. */
import type { KernelChange, KernelTime, Profile, ProfileDiff } from "../model/profile.js";

/** Two runs of the same code differ by about this much. */
const NOISE = 0.05;

function changeOf(name: string, a: KernelTime | undefined, b: KernelTime | undefined): KernelChange | undefined {
  const deltaUs = (b?.totalUs ?? 0) - (a?.totalUs ?? 0);
  if (!a || !b) return { name, change: a ? "gone" : "new", deltaUs, a, b };
  const [before, after] = [a.totalUs / a.calls, b.totalUs / b.calls];
  if (Math.abs(after - before) > NOISE * before) {
    return { name, change: after > before ? "slower" : "faster", deltaUs: (after - before) * b.calls, a, b };
  }
  return a.calls === b.calls
    ? undefined
    : { name, change: b.calls > a.calls ? "more-calls" : "fewer-calls", deltaUs, a, b };
}

/** Ascend's kernel names may hold a serial number, so there operator types are matched. */
export function diffProfiles(a: Profile, b: Profile): ProfileDiff {
  const byName = (profile: Profile) => {
    const times = (a.operators && b.operators && profile.operators) || profile.kernels;
    return new Map(times.map((time) => [time.name, time]));
  };
  const [before, after] = [byName(a), byName(b)];
  const changes = [...new Set([...before.keys(), ...after.keys()])]
    .flatMap((name) => changeOf(name, before.get(name), after.get(name)) ?? [])
    .map((change) => ({ ...change, deltaUs: Number(change.deltaUs.toFixed(3)) }))
    .sort((x, y) => y.deltaUs - x.deltaUs);
  const shared = [...before.values()].filter(({ name }) => after.has(name));
  const recounted = shared.filter(({ name, calls }) => after.get(name)?.calls !== calls);
  const notes = [
    shared.length === 0 && "The two profiles have no kernel in common.",
    recounted.length > shared.length / 2 &&
      "Most kernels are called another number of times, so the profiles may cover different numbers of steps: go by the time of one call.",
  ].filter((note) => typeof note === "string");
  return { a, b, changes, notes: [...new Set([...notes, ...a.notes, ...b.notes])] };
}
