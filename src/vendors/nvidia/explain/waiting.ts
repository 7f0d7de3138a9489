/** Which warps wait where, in a core that was asked for. */

import { placeText } from "../../../execution/describe.js";
import type { FaultInputs } from "../../../execution/fault-inputs.js";
import type { Dim3, Frame, Table } from "../../../model/common.js";
import { splitAtUser } from "../../../model/frames.js";
import { hex, plural } from "../../../util/units.js";
import type { Device, Grid } from "../dump/device.js";
import { instructionBefore } from "../dump/fault.js";
import type { Lane } from "../dump/threads.js";
import { framesAt } from "./core-facts.js";

/** `BAR`, in the low 9 bits of an instruction of sm_70 and later. */
const BARRIER_OPCODE = 0x11d;
const MAX_ROWS = 12;
const MAX_BLOCKS_LISTED = 3;

/** The warps of a grid that are at one line, or with no line information, at one barrier or in one function. */
export interface WarpGroup {
  place: string;
  atBarrier: boolean;
  /** For each instruction that its warps are at, one lane that is there. */
  lanesByPc: Map<bigint, Lane>;
  warps: number;
  blocks: Map<string, Dim3>;
}

function isBarrier(device: Device, pc: bigint): boolean {
  const code = device.moduleAt(pc)?.cubin.codeAt(pc);
  const [low = 0, high = 0] = code?.bytes.subarray(Number(pc - code.start)) ?? [];
  return (((high << 8) | low) & 0x1ff) === BARRIER_OPCODE;
}

function locate(inputs: FaultInputs, device: Device, nextPc: bigint) {
  const previous = instructionBefore(device, nextPc);
  const atBarrier = isBarrier(device, previous);
  const pc = atBarrier ? previous : nextPc;
  const frame: Frame = splitAtUser(framesAt(inputs, device, pc)).own[0] ?? {};
  const place = placeText(frame) ?? (atBarrier || !frame.function ? hex(pc) : frame.function);
  return { place, atBarrier, pc };
}

/** Those that run come first, since the others wait for them; then the largest. */
export function warpGroupsOf(inputs: FaultInputs, device: Device, grid: Grid): WarpGroup[] {
  const places = new Map<bigint, ReturnType<typeof locate>>();
  const groups = new Map<string, WarpGroup>();
  const blocks = device.multiprocessors.flatMap((each) => each.blocks()).filter(({ gridId }) => gridId === grid.id);
  for (const { index, warps } of blocks) {
    for (const lanes of warps().map((warp) => warp.lanes())) {
      const lane = lanes.find(({ active }) => active) ?? lanes[0];
      if (!lane || !index) continue;
      const { place, atBarrier, pc } = places.get(lane.pc) ?? locate(inputs, device, lane.pc);
      places.set(lane.pc, { place, atBarrier, pc });
      const key = `${atBarrier} ${place}`;
      const group = groups.get(key) ?? { place, atBarrier, lanesByPc: new Map(), warps: 0, blocks: new Map() };
      group.warps++;
      group.lanesByPc.set(pc, lane);
      group.blocks.set(index.join(), index);
      groups.set(key, group);
    }
  }
  return [...groups.values()].sort((a, b) => Number(a.atBarrier) - Number(b.atBarrier) || b.warps - a.warps);
}

export function blockText(index: Dim3): string {
  return `(${index.join(", ")})`;
}

export function warpGroupTable(groups: WarpGroup[]): Table {
  const rows = groups
    .slice(0, MAX_ROWS)
    .map(({ place, atBarrier, warps, blocks }) => [
      String(warps),
      atBarrier ? "at a barrier" : "running",
      place,
      blocks.size > MAX_BLOCKS_LISTED ? plural(blocks.size, "block") : [...blocks.values()].map(blockText).join(" "),
    ]);
  const title =
    groups.length > MAX_ROWS ? `Where the warps are: ${MAX_ROWS} of ${groups.length} places` : "Where the warps are";
  return { title, columns: ["warps", "state", "place", "blocks"], rows, share: "symbols", key: true };
}
