/** The file in which a scene keeps what the machine's CUDA libraries export. */
import * as v from "valibot";
import type { ByteSource } from "../../../formats/bytes.js";
import { readJson } from "../../../formats/json.js";
import { orRefuse } from "../../../util/errors.js";

const Lookup = v.object({
  faultsceneLibraryLookup: v.literal(1),
  scale: v.boolean(),
  installed: v.record(v.string(), v.object({ path: v.string(), exports: v.boolean() })),
});
export type Lookup = v.InferOutput<typeof Lookup>;

export function isLookup(head: Buffer): boolean {
  return head.subarray(0, 64).includes('"faultsceneLibraryLookup"');
}

export function parseLookup(source: ByteSource): Lookup {
  const refusal = () => `${source.name} is damaged`;
  return orRefuse(() => v.parse(Lookup, readJson(source)), refusal);
}
