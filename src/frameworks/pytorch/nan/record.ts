/** What probe/python/faultscene_probe/nan wrote of a NaN or an Inf. Numbers are as Python prints them. */
import * as v from "valibot";
import type { ByteSource } from "../../../formats/bytes.js";
import { readJson } from "../../../formats/json.js";
import { Count, Frame } from "../../../model/common.js";
import { SeenIn, Step } from "../../../model/non-finite.js";
import { parseOrRefuse } from "../../../util/parse.js";
import { Sender } from "../outbox.js";

const MAX_BYTES = 8 << 20;
const Text = v.string();
const TENSOR = { dtype: Text, shape: v.array(Count) };

const Origin = v.object({
  source: v.picklist(["operator", "masked", "constant", "input", "weight", "unseen"]),
  operator: Text,
  primitive: Text,
  backward: v.boolean(),
  module: v.nullish(Text),
  stack: v.array(Frame),
  device: v.object({ type: Text, index: v.nullish(Count) }),
  /** The operator's result, or if none made it, the tensor that came with it, and its name. */
  tensor: v.object({ ...TENSOR, nan: Count, inf: Count }),
  name: v.nullish(Text),
  index: v.array(Count),
  value: Text,
  inputs: v.array(v.object({ name: Text, ...TENSOR })),
  /** For an operator that works on each element alone, those at `index`. */
  operands: v.optional(v.array(Text)),
  inFloat64: v.optional(Text),
});
export type Origin = v.InferOutput<typeof Origin>;

const NanRecord = v.object({
  faultsceneNan: v.literal(1),
  sender: Sender,
  seen: v.object({ in: SeenIn, name: v.nullish(Text), stack: v.array(Frame) }),
  step: v.nullish(Step),
  compiled: v.boolean(),
  origin: v.nullish(Origin),
  /** The last step of the optimizer that has the bad weight. */
  update: v.nullish(
    v.object({ optimizer: Text, stack: v.array(Frame), eps: v.optional(Text), zeroDivisor: v.optional(v.boolean()) }),
  ),
});
export type NanRecord = v.InferOutput<typeof NanRecord>;

export function readRecord(source: ByteSource): NanRecord {
  return parseOrRefuse(NanRecord, readJson(source, MAX_BYTES), `${source.name} is not a record of a NaN`);
}
