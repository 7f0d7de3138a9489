/** Says where an access went: the report's `access`, and the words for its summary. */

import type { Access } from "../../../../model/kernel.js";
import { WILD_DISTANCE } from "../../../../model/kernel.js";
import { describeName } from "../../../../model/operands.js";
import { covers } from "../../../../util/address-range.js";
import { formatBytes, hex, plural } from "../../../../util/units.js";
import { WINDOW_BYTES } from "../../isa/emulator/launch.js";
import { hasLane, type MemoryAccess } from "../../isa/emulator/value.js";
import type { MemoryUse } from "../../isa/instruction.js";
import { type Context, isUsable } from "./context.js";
import { nameOf } from "./element.js";
import { isNoAddress, isPooled, type Pointer } from "./pointer.js";
import { clusterWindowOf } from "./validity.js";

const VERBS = { read: "read", write: "wrote", atomic: "atomically updated" };
const STATES = {
  freed: "which had been freed",
  host: "which is host memory",
  "other-device": "which is on another GPU",
  unreadable: "",
};

export interface Place {
  access: Access;
  phrase: string;
}

const startOf = (context: Context, pointer: Pointer): bigint | undefined =>
  pointer.region && !isPooled(context, pointer) ? pointer.region.start : pointer.value;

function fromPointer(context: Context, pointer: Pointer, address: bigint, bytes = 0): string | undefined {
  const { region, value } = pointer;
  const label = describeName(nameOf(context, pointer));
  if (value === 0n) return `through a null pointer, at ${hex(address)}`;
  if (value === undefined) return undefined;
  if (!region && isNoAddress(value)) return `through a bad pointer, at ${hex(address)}`;
  const offset = BigInt.asIntN(64, address - (startOf(context, pointer) ?? value));
  if (context.site.fault === "misaligned") return `at a misaligned address, ${plural(offset, "byte")} into ${label}`;
  const isPastPeers = region?.buffer.state === "other-device" && !covers(region, address);
  if (region && !isUsable(region) && !isPastPeers) return `of ${label}, ${STATES[region.buffer.state ?? "unreadable"]}`;
  if (region && offset < 0n && -offset === BigInt(bytes)) return `just before the start of ${label}`;
  if (offset < 0n) return `${formatBytes(-offset)} before ${region ? "the start of " : ""}${label}`;
  if (!region)
    return offset > WILD_DISTANCE
      ? `${formatBytes(offset)} past ${label}`
      : `at an invalid address, ${formatBytes(offset)} into ${label}`;
  const excess = address - region.start - BigInt(region.bytes);
  return `${excess > 0n ? formatBytes(excess) : "just"} past the end of ${label}`;
}

function whereText(
  context: Context,
  space: Access["space"],
  address: bigint | undefined,
  pointer: Pointer | undefined,
  bytes: number | undefined,
): string {
  const { fault, sharedBytes } = context.site;
  const relative = pointer && address !== undefined ? fromPointer(context, pointer, address, bytes) : undefined;
  if (relative) return relative;
  const kind = space === "global" || space === "generic" ? "" : `${space} `;
  const at =
    address === undefined
      ? pointer
        ? ` derived from ${describeName(nameOf(context, pointer))}`
        : ""
      : `, ${hex(address)}`;
  if (fault === "misaligned") return `at a misaligned ${kind}address${at}`;
  const offset = Number(address) - clusterWindowOf(context, Number(address));
  const excess = space === "shared" && sharedBytes && offset < WINDOW_BYTES ? offset - sharedBytes : -1;
  return excess >= 0
    ? `${excess > 0 ? formatBytes(excess) : "just"} past the end of shared memory`
    : `at an invalid ${kind}address${at}`;
}

/** With no `lane`, only what the instruction itself says. */
export function placeOf(
  context: Context,
  use: MemoryUse,
  executed: MemoryAccess | undefined,
  lane: number | undefined,
  pointer: Pointer | undefined,
): Place {
  const isKnown = executed && lane !== undefined && hasLane(executed.known, lane);
  const address = isKnown ? executed.exactAddress(lane) : undefined;
  const space = isKnown ? executed.spaceOf(executed.address(lane)) : pointer ? "global" : use.address.space;
  return placeAt(context, use, space, address, pointer);
}

export function placeAt(
  context: Context,
  use: Pick<MemoryUse, "kind" | "bytes">,
  space: Access["space"],
  address: bigint | undefined,
  pointer?: Pointer,
): Place {
  const start = pointer && startOf(context, pointer);
  const hasOffset = address !== undefined && start !== undefined && pointer?.argument !== undefined;
  const access: Access = {
    kind: use.kind,
    bytes: use.bytes,
    space: space === "generic" ? undefined : space,
    address: address === undefined ? undefined : hex(address),
    argument: pointer?.argument,
    offset: hasOffset ? String(BigInt.asIntN(64, address - start)) : undefined,
  };
  const size = use.bytes ? `${plural(use.bytes, "byte")} ` : "";
  return { access, phrase: `${VERBS[use.kind]} ${size}${whereText(context, space, address, pointer, use.bytes)}` };
}
