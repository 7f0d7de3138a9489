/** Every text that a bundle's report and manifest hold, since no view of a report shows all of it. */

/** The different texts in each field, by the field's path: "findings.evidence.text". */
export function textsByField(
  value: unknown,
  path = "",
  found = new Map<string, Set<string>>(),
): Map<string, Set<string>> {
  if (typeof value === "string") found.set(path, (found.get(path) ?? new Set<string>()).add(value));
  else if (Array.isArray(value)) for (const item of value) textsByField(item, path, found);
  else if (typeof value === "object" && value !== null) {
    for (const [name, item] of Object.entries(value)) textsByField(item, path ? `${path}.${name}` : name, found);
  }
  return found;
}
