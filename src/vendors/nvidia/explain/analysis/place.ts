/** Says where an access went: the report's `access`, and the words for its summary. */
import type { Access } from "../../../../model/kernel.js";
import { formatBytes, hex, plural } from "../../../../util/units.js";
import { WINDOW_BYTES } from "../../isa/emulator/launch.js";
import type { Touch } from "../../isa/emulator/touch.js";
import { hasLane } from "../../isa/emulator/value.js";
import type { MemoryUse } from "../../isa/instruction.js";
import { type Case, isUsable } from "./case.js";
import { labelOf } from "./element.js";
import { isNoAddress, isPooled, type Pointer } from "./pointer.js";
import { WILD_DISTANCE } from "./verdict.js";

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

const startOf = (given: Case, pointer: Pointer): bigint | undefined =>
  pointer.region && !isPooled(given, pointer) ? pointer.region.start : pointer.value;

function fromPointer(given: Case, pointer: Pointer, address: bigint): string | undefined {
  const { region, value } = pointer;
  const label = labelOf(given, pointer);
  if (value === 0n) return `through a null pointer, at ${hex(address)}`;
  if (value === undefined) return undefined;
  if (!region && isNoAddress(value)) return `through a bad pointer, at ${hex(address)}`;
  const offset = BigInt.asIntN(64, address - (startOf(given, pointer) ?? value));
  if (given.site.fault === "misaligned") return `at a misaligned address, ${plural(offset, "byte")} into ${label}`;
  if (region && !isUsable(region)) return `of ${label}, ${STATES[region.buffer.state ?? "unreadable"]}`;
  if (offset < 0n) return `${formatBytes(-offset)} before ${region ? "the start of " : ""}${label}`;
  if (!region)
    return offset > WILD_DISTANCE
      ? `${formatBytes(offset)} past ${label}`
      : `at an invalid address, ${formatBytes(offset)} into ${label}`;
  const excess = address - region.start - BigInt(region.bytes);
  return `${excess > 0n ? formatBytes(excess) : "just"} past the end of ${label}`;
}

function whereText(
  given: Case,
  space: Access["space"],
  address: bigint | undefined,
  pointer: Pointer | undefined,
): string {
  const { fault, sharedBytes } = given.site;
  const relative = pointer && address !== undefined ? fromPointer(given, pointer, address) : undefined;
  if (relative) return relative;
  const kind = space === "global" || space === "generic" ? "" : `${space} `;
  const at = address === undefined ? (pointer ? ` derived from ${labelOf(given, pointer)}` : "") : `, ${hex(address)}`;
  if (fault === "misaligned") return `at a misaligned ${kind}address${at}`;
  const excess =
    space === "shared" && sharedBytes && address !== undefined && address < WINDOW_BYTES
      ? Number(address) - sharedBytes
      : -1;
  return excess >= 0
    ? `${excess > 0 ? formatBytes(excess) : "just"} past the end of shared memory`
    : `at an invalid ${kind}address${at}`;
}

/** With no `lane`, only what the instruction itself says. */
export function placeOf(
  given: Case,
  use: MemoryUse,
  touch: Touch | undefined,
  lane: number | undefined,
  pointer: Pointer | undefined,
): Place {
  const isKnown = touch && lane !== undefined && hasLane(touch.known, lane);
  const address = isKnown ? touch.exactAddress(lane) : undefined;
  const space = isKnown ? touch.spaceOf(touch.address(lane)) : pointer ? "global" : use.address.space;
  const start = pointer && startOf(given, pointer);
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
  return { access, phrase: `${VERBS[use.kind]} ${size}${whereText(given, space, address, pointer)}` };
}
