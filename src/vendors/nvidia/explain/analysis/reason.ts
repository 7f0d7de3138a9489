import type { Cause } from "../../../../model/kernel.js";
import type { LoadedElement } from "./site.js";

/** A cause, with what it takes to report it. */
export interface Reason {
  cause: Cause;
  advice: string;
  element?: LoadedElement;
  /** The evidence points to it but does not prove it. */
  unproven?: boolean;
}

export function reasonFrom(
  kind: string,
  text: string,
  advice: string,
  element?: LoadedElement,
  chain?: Cause["chain"],
): Reason {
  const named = element && { element: { argument: element.argument, index: element.index, value: element.value } };
  return { cause: { kind, text, ...named, ...(chain && { chain }) }, advice, element };
}

export const sentences = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join("; ");
