/** Which warps wait where, in a core that was asked for. */

import { framesAt, placeText } from "../../../execution/describe.js";
import type { Evidence } from "../../../execution/fault-inputs.js";
import type { Dim3, Frame, Table } from "../../../model/common.js";
import { splitAtUser } from "../../../model/frames.js";
import { hex, plural } from "../../../util/units.js";
import type { Device, Grid } from "../dump/device.js";
import { instructionBefore } from "../dump/fault.js";
import type { Lane } from "../dump/threads.js";

/** `BAR`, in the low 9 bits of an instruction of sm_70 and later. */
const BARRIER_OPCODE = 0x11d;
const MAX_ROWS = 12;
const MAX_BLOCKS_LISTED = 3;

/** The warps of a grid that are at one line, or with no line information, at one barrier or in one function. */
export interface Crowd {
  place: string;
  atBarrier: boolean;
  /** For each instruction that its warps are at, one lane that is there. */
  witnesses: Map<bigint, Lane>;
  warps: number;
  blocks: Map<string, Dim3>;
}

function isBarrier(device: Device, pc: bigint): boolean {
  const cubin = device.moduleAt(pc)?.cubin;
  const section = cubin?.codeSectionAt(pc);
  if (!cubin || !section) return false;
  return (
    (cubin.elf
      .contents(section)
      .read(Number(pc - section.address), 2)
      .readUInt16LE() &
      0x1ff) ===
    BARRIER_OPCODE
  );
}

function locate(evidence: Evidence, device: Device, nextPc: bigint) {
  const previous = instructionBefore(device, nextPc);
  const atBarrier = isBarrier(device, previous);
  const pc = atBarrier ? previous : nextPc;
  const frame: Frame = splitAtUser(framesAt(evidence, device, pc)).own[0] ?? {};
  const place = placeText(frame) ?? (atBarrier || !frame.function ? hex(pc) : frame.function);
  return { place, atBarrier, pc };
}

/** Those that run come first, since the others wait for them; then the largest. */
export function crowdsOf(evidence: Evidence, device: Device, grid: Grid): Crowd[] {
  const places = new Map<bigint, ReturnType<typeof locate>>();
  const crowds = new Map<string, Crowd>();
  const blocks = device.multiprocessors.flatMap((each) => each.blocks()).filter(({ gridId }) => gridId === grid.id);
  for (const { index, warps } of blocks) {
    for (const lanes of warps().map((warp) => warp.lanes())) {
      const lane = lanes.find(({ active }) => active) ?? lanes[0];
      if (!lane || !index) continue;
      const { place, atBarrier, pc } = places.get(lane.pc) ?? locate(evidence, device, lane.pc);
      places.set(lane.pc, { place, atBarrier, pc });
      const key = `${atBarrier} ${place}`;
      const crowd = crowds.get(key) ?? { place, atBarrier, witnesses: new Map(), warps: 0, blocks: new Map() };
      crowd.warps++;
      crowd.witnesses.set(pc, lane);
      crowd.blocks.set(index.join(), index);
      crowds.set(key, crowd);
    }
  }
  return [...crowds.values()].sort((a, b) => Number(a.atBarrier) - Number(b.atBarrier) || b.warps - a.warps);
}

export function blockText(index: Dim3): string {
  return `(${index.join(", ")})`;
}

export function crowdTable(crowds: Crowd[]): Table {
  const rows = crowds
    .slice(0, MAX_ROWS)
    .map(({ place, atBarrier, warps, blocks }) => [
      String(warps),
      atBarrier ? "at a barrier" : "running",
      place,
      blocks.size > MAX_BLOCKS_LISTED ? plural(blocks.size, "block") : [...blocks.values()].map(blockText).join(" "),
    ]);
  const title =
    crowds.length > MAX_ROWS ? `Where the warps are: ${MAX_ROWS} of ${crowds.length} places` : "Where the warps are";
  return { title, columns: ["warps", "state", "place", "blocks"], rows, share: "symbols", key: true };
}
