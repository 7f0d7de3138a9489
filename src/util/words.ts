/** Lists in a sentence. */

/** The parts that are there. */
export function joined(parts: (string | false | undefined)[], separator = ", "): string {
  return parts.filter(Boolean).join(separator);
}

/** "a, b, …". */
export function firstFew(names: string[], limit: number): string {
  return [...names.slice(0, limit), ...(names.length > limit ? ["…"] : [])].join(", ");
}
