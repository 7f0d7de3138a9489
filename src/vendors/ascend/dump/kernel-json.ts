/** The `.json` beside a kernel's `.o`. It has the names and types that a brief dump and a core lack. */
import * as v from "valibot";
import type { ByteSource } from "../../../formats/bytes.js";
import { readText } from "../../../formats/text/lines.js";
import { orRefuse } from "../../../util/errors.js";
import { dtypeOfName } from "./enums.js";
import type { TensorArgument } from "./fault.js";

export interface KernelJson {
  file: string;
  /** Without the tiling key. */
  name: string;
  /** What each word of the argument block points to, as far as the file says. */
  slots: (TensorArgument | undefined)[];
  attributes: string[];
  /** Its outputs must be zeroed before it runs, since it adds to them. */
  needsClearing: boolean;
}

const lenient = <Schema extends v.GenericSchema>(schema: Schema) => v.fallback(v.optional(schema), undefined);
const Tensor = v.object({
  name: v.string(),
  dtype: v.string(),
  format: lenient(v.string()),
  dtype_match_mode: lenient(v.string()),
});
/** A tensor, a list of them, or nothing for an optional one that was left out. */
const Parameters = lenient(v.array(lenient(v.union([Tensor, v.array(Tensor)]))));
const KernelFile = v.object({
  kernelName: v.string(),
  intercoreSync: lenient(v.number()),
  parameters: lenient(v.array(v.unknown())),
  supportInfo: lenient(
    v.object({
      inputs: Parameters,
      outputs: Parameters,
      attrs: lenient(v.array(v.object({ name: v.string(), value: v.optional(v.unknown()) }))),
    }),
  ),
});

function slotsOf(parameters: v.InferOutput<typeof Parameters>, role: TensorArgument["role"]): KernelJson["slots"] {
  return (parameters ?? []).map((parameter) => {
    const tensor = Array.isArray(parameter) ? parameter[0] : parameter;
    if (!tensor) return undefined;
    const dtypeBySize = tensor.dtype_match_mode === "DtypeByte" || undefined;
    return { role, name: tensor.name, dtype: dtypeOfName(tensor.dtype), dtypeBySize, format: tensor.format };
  });
}

function parse(source: ByteSource): v.InferOutput<typeof KernelFile> {
  const text = readText(source, 16 << 20);
  const refusal = () => `${source.name} is damaged, or is not the metadata of an Ascend kernel`;
  return orRefuse(() => v.parse(KernelFile, JSON.parse(text)), refusal);
}

export function readKernelJson(source: ByteSource): KernelJson {
  const { kernelName, intercoreSync, parameters = [], supportInfo } = parse(source);
  // A kernel whose cores synchronise takes the address of their flags first.
  const lead = intercoreSync ? [undefined] : [];
  const attributes = (supportInfo?.attrs ?? []).filter(({ value }) => value !== null && value !== undefined);
  return {
    file: source.name,
    name: kernelName,
    slots: [...lead, ...slotsOf(supportInfo?.inputs, "input"), ...slotsOf(supportInfo?.outputs, "output")],
    attributes: attributes.map(({ name, value }) => `${name}=${JSON.stringify(value)}`),
    needsClearing: parameters.some((parameter) => parameter !== null && parameter !== 0),
  };
}
