/** Which memory a replay needs, and what of it the scene lacks. */

import { pointerWords } from "../../../execution/pointers.js";
import type { Region } from "../../../execution/record.js";
import { argumentBytes, type ResolvedLaunch } from "../../../execution/resolved-launch.js";
import { headOf } from "../../../formats/bytes.js";
import { isProven } from "../../../model/cause.js";
import type { Finding } from "../../../model/report.js";
import { filesWithRole, type Scene } from "../../../scene/open.js";
import { covers, endOf, rangeOf } from "../../../util/address-range.js";
import { sumOf } from "../../../util/lists.js";
import { formatBytes, hex } from "../../../util/units.js";
import { merged } from "./layout.js";
import type { MemoryPlan, PlannedLaunch } from "./plan.js";

/** Tables of pointers are small. */
const SEARCHED_BYTES = 1 << 20;
const MAX_LOOKUPS = 20_000;

const mayHoldPointers = ({ buffer: { dtype } }: Region) => dtype === undefined || /^u?int(?:8|64)$/.test(dtype);

/** Memory that a caching allocator has freed is still mapped, and then it was saved. */
function wasMapped({ buffer: { state }, saved }: Region): boolean {
  return state === undefined || state === "unreadable" || saved !== undefined;
}

/** The regions that the arguments lead to, directly or through saved pointers, each with a label for notes. */
function reachableRegions(launch: ResolvedLaunch): Map<Region, string> {
  const found = new Map<Region, string>();
  let lookups = 0;
  const follow = (bytes: Buffer | undefined, label: (region: Region) => string) => {
    for (const [, address] of bytes ? pointerWords(bytes) : []) {
      if (lookups++ > MAX_LOOKUPS) return;
      const region = launch.regionAt?.(address);
      if (region && ![...found.keys()].some(({ start, bytes }) => start === region.start && bytes === region.bytes)) {
        found.set(region, label(region));
      }
    }
  };
  const named = (name: string | undefined, otherwise: string) => (name ? `\`${name}\`` : otherwise);
  for (const [at, { name, bytes }] of launch.parameters.entries()) {
    follow(argumentBytes(launch, at), ({ buffer }) =>
      named((bytes === 8 && name) || buffer.name, `a buffer of argument ${at}`),
    );
  }
  for (const region of found.keys()) {
    const saved = region.saved && mayHoldPointers(region) ? headOf(region.saved, SEARCHED_BYTES) : undefined;
    follow(saved, ({ buffer, start }) => named(buffer.name, `the buffer at ${hex(start)}`));
  }
  return found;
}

function uploadedBytes(region: Region, uploads: PlannedLaunch["uploads"]): number {
  const [start, end] = [region.start, endOf(region)];
  const clamp = (address: bigint) => (address < start ? start : address > end ? end : address);
  return sumOf(merged(uploads.map(rangeOf)), (part) => Number(clamp(endOf(part)) - clamp(part.start)));
}

function gapNote(region: Region, label: string, saved: number): string | [] {
  const { state } = region.buffer;
  if (!wasMapped(region)) {
    const why = state === "freed" ? "had been freed" : state === "host" ? "is host memory" : "is on another GPU";
    return `${label} ${why}, so nothing is mapped there.`;
  }
  if (saved >= region.bytes) return [];
  const part = saved > 0 ? `was saved only in part, ${formatBytes(saved)}; the rest is` : "was not saved; it is";
  return `${label} (${formatBytes(region.bytes)}) ${part} mapped and filled with zeros.`;
}

export function planMemory(scene: Scene, launch: ResolvedLaunch, finding: Finding) {
  const regions = reachableRegions(launch);
  // Structs and buffers hold many addresses of the host, in padding and unused fields, that the kernel never follows.
  const isFollowed = (region: Region) =>
    finding.causes?.find(isProven)?.kind === "host-pointer" &&
    covers(region, BigInt(finding.access?.address ?? region.start));
  const isWorthNoting = ([region]: [Region, string]) => region.buffer.state !== "host" || isFollowed(region);
  const all = [...regions.keys()];
  const mapped = all.filter(wasMapped);
  const uploads = filesWithRole(scene, "buffer").flatMap(({ address, location, source }) => {
    const range = { start: BigInt(address ?? 0), bytes: source.size };
    const within = mapped.filter((region) => covers(range, region.start) || covers(region, range.start));
    if (within.length === 0 || source.size === 0) return [];
    return {
      address: hex(range.start),
      bytes: source.size,
      file: location,
      mayHoldPointers: within.every(mayHoldPointers),
    };
  });
  const plan: MemoryPlan & Pick<PlannedLaunch, "uploads"> = {
    mapped: [
      ...mapped.map(({ start, bytes }) => ({ address: hex(start), bytes })),
      ...uploads.map(({ address, bytes }) => ({ address, bytes })),
    ],
    unmapped: [
      ...all.filter((region) => !wasMapped(region)).flatMap((region) => [region.start, endOf(region)].map(hex)),
      ...(finding.access?.address && finding.access.space === "global" ? [finding.access.address] : []),
    ],
    uploads,
  };
  return {
    plan,
    notes: [...regions]
      .filter(isWorthNoting)
      .flatMap(([region, label]) => gapNote(region, label, uploadedBytes(region, uploads))),
  };
}
