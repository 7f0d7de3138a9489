/** With no core: a tensor map among the arguments that reaches the faulting page, where its buffer does not. */
import { argumentBytes, type ResolvedLaunch } from "../../../execution/resolved-launch.js";
import { type Cause, type Claim, suspected } from "../../../model/cause.js";
import type { Name } from "../../../model/operands.js";
import { endOf } from "../../../util/address-range.js";
import { FAULT_PAGE_BYTES } from "../dump/fault-record.js";
import { TENSOR_MAP_BYTES } from "../isa/decode/bulk.js";
import { BOX_ALIGNMENT, MAP_ALIGNMENT, readTensorMap, spanOf, type TensorMap } from "../isa/tensor-map.js";
import { describeMap } from "./analysis/copy-rules.js";

/** Nothing says that these bytes are a map, so they must be one that the driver could have made, of rows. */
function isLikelyMap({ dimensions: [inner, ...outer], dtype }: TensorMap): boolean {
  return outer.length > 0 && ((inner?.box ?? 1) * dtype.bytes) % BOX_ALIGNMENT === 0;
}

function claimOf(launch: ResolvedLaunch, place: Name, map: TensorMap, page: bigint): Claim | undefined {
  const [region, needed] = [launch.regionAt?.(map.address), spanOf(map)];
  if (!region || page + FAULT_PAGE_BYTES <= map.address || page - map.address >= needed) return undefined;
  if (region.buffer.state === "freed") return { kind: "use-after-free", pointer: place };
  const available = Number(endOf(region) - map.address);
  const extent = { name: region.buffer.name, atMost: region.bounds !== "tensor" && region.start !== map.address };
  const copy = { map: place, ...describeMap(map) };
  return needed > available ? { kind: "bad-tensor-map", copy, extent, needed, available } : undefined;
}

export function tensorMapSuspects(launch: ResolvedLaunch, page: bigint): Cause[] {
  const claims: (Claim | undefined)[] = [];
  for (const [argument, { name }] of launch.parameters.entries()) {
    const bytes = argumentBytes(launch, argument) ?? Buffer.alloc(0);
    for (let field = 0; field + TENSOR_MAP_BYTES <= bytes.length; field += MAP_ALIGNMENT) {
      const map = readTensorMap(bytes.subarray(field));
      if (map && isLikelyMap(map)) claims.push(claimOf(launch, { name, argument, field }, map, page));
    }
  }
  return suspected(...claims);
}
