import { InputError, messageOf } from "../util/errors.js";
import type { ByteSource } from "./bytes.js";
import { readText } from "./text/lines.js";

/** A whole JSON file, in any encoding that an editor may have saved it in. */
export function readJson(source: ByteSource, maxBytes?: number): unknown {
  const text = readText(source, maxBytes);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InputError(`${source.name} is not JSON: ${messageOf(error)}`);
  }
}
