/** The operands of a cause, in words. */
import { describeName, type Element, type Extent, type Scalar, type Terms } from "../model/operands.js";
import { formatBytes, plural } from "../util/units.js";

/** "`page_table[37]`", or "element 37 of argument 1". */
export function describeElement(element: Element): string {
  const { name, field, index, member, role } = element;
  const place = index.length > 0 ? `[${index.join(", ")}]` : "";
  const unnamed = role
    ? `${place} of the ${role}`
    : `${index.length === 1 ? index : place} of ${describeName(element)}`;
  const whole = name !== undefined && field === undefined ? `\`${name}${place}\`` : `element ${unnamed}`;
  return member === undefined ? whole : `the field at byte ${member} of ${whole}`;
}

/** "`page_table[37]` is 900000000". With no saved bytes, the value is not known. */
export function elementIs(element: Element): string {
  return `${describeElement(element)} is ${element.value ?? "not valid"}`;
}

/** "`stride` (4096)", or only the number. */
export function describeScalar(scalar: Scalar): string {
  const { name, argument, builtin, constant, value = constant } = scalar;
  if (value === undefined) return describeName(scalar);
  const label = name === undefined && argument === undefined ? builtin : describeName(scalar);
  return label ? `${label} (${value})` : value;
}

/** "530000 × `stride` (4096) + 11". */
export function describeTerms(terms: Terms): string {
  const signed = terms.map(
    ({ negative, factors }) => `${negative ? "-" : "+"} ${factors.map(describeScalar).join(" × ")}`,
  );
  return signed.join(" ").replace(/^\+ /, "").replaceAll("+ -", "- ");
}

function describeSize({ shape, rows, rowBytes, elements, bytes = 0, atMost }: Extent): string {
  if (shape) return `shape [${shape.join(", ")}]`;
  if (rows !== undefined) return plural(rows, "row") + (rowBytes ? ` of ${formatBytes(rowBytes)}` : "");
  return elements === undefined ? `${atMost ? "at most " : ""}${formatBytes(bytes)}` : plural(elements, "element");
}

/** "`cache` has 16 rows". */
export function describeExtent(extent: Extent): string {
  const size = describeSize(extent);
  return extent.shared ? `the block has ${size} of shared memory` : `${describeName(extent)} has ${size}`;
}
