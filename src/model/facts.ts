import type { Fact, ShareLevel } from "./common.js";

/** A fact for each value that is known. By default any bundle may hold them, as it may versions and hardware. */
export function factsOf(values: Record<string, string | false | undefined>, share: ShareLevel = "minimal"): Fact[] {
  return Object.entries(values).flatMap(([label, value]) => (value ? { label, value, share } : []));
}

export function factWithId(id: string, value: string | undefined, share: ShareLevel = "symbols", label = id): Fact[] {
  return value ? [{ id, label, value, share }] : [];
}
