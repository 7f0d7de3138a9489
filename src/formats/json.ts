import { orRefuse } from "../util/errors.js";
import type { ByteSource } from "./bytes.js";
import { readText } from "./text/lines.js";

/** A whole JSON file, in any encoding that an editor may have saved it in. */
export function readJson(source: ByteSource, maxBytes?: number): unknown {
  const text = readText(source, maxBytes);
  const refusal = (why: string) => `${source.name} is not JSON: ${why}`;
  return orRefuse(() => JSON.parse(text), refusal);
}
