import type { Fact, ShareLevel, Table } from "./common.js";

/** A fact for each value that is known. By default any bundle may hold them, as it may versions and hardware. */
export function factsOf(values: Record<string, string | false | undefined>, share: ShareLevel = "minimal"): Fact[] {
  return Object.entries(values).flatMap(([label, value]) => (value ? { label, value, share } : []));
}

export function factWithId(id: string, value: string | undefined, share: ShareLevel = "symbols", label = id): Fact[] {
  return value ? [{ id, label, value, share }] : [];
}

/** The table, unless it has no rows. */
export function tableOf(
  title: string,
  columns: string[],
  rows: string[][],
  share: ShareLevel = "symbols",
  key?: boolean,
): Table[] {
  return rows.length > 0 ? [{ title, columns, rows, share, ...(key !== undefined && { key }) }] : [];
}
