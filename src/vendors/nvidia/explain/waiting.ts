/** Which warps wait where, in a core that was asked for. */

import { memoize } from "es-toolkit/function";
import { placeText } from "../../../execution/describe.js";
import type { FaultInputs } from "../../../execution/fault-inputs.js";
import type { Dim3, Frame, Table } from "../../../model/common.js";
import { splitAtUser } from "../../../model/frames.js";
import { hex, plural } from "../../../util/units.js";
import type { Device } from "../dump/device.js";
import type { Lane } from "../dump/threads.js";
import type { BlockWaits, Wait } from "./analysis/warp-waits.js";
import { framesAt } from "./core-facts.js";

const MAX_ROWS = 12;
const MAX_BLOCKS_LISTED = 3;
const STATES: Record<Wait["on"], string> = {
  named: "at a barrier",
  mbarrier: "at an mbarrier",
  cluster: "at the cluster's barrier",
  registers: "awaiting registers",
};

/** The warps of a grid that are at one line, or with no line information, at one barrier or in one function. */
export interface WarpGroup {
  place: string;
  state: string;
  atBarrier: boolean;
  /** For each instruction that its warps are at, one lane that is there. */
  lanesByPc: Map<bigint, Lane>;
  warps: number;
  blocks: Map<string, Dim3>;
}

/** Those that run come first, since the others wait for them; then the largest. */
export function warpGroupsOf(inputs: FaultInputs, device: Device, blocks: BlockWaits[]): WarpGroup[] {
  const frameAt = memoize((pc: bigint): Frame => splitAtUser(framesAt(inputs, device, pc)).own[0] ?? {});
  const groups = new Map<string, WarpGroup>();
  for (const { index, warps } of blocks) {
    for (const { lane, wait } of warps) {
      const [pc, state, atBarrier] = wait ? [BigInt(wait.pc), STATES[wait.on], true] : [lane.pc, "running", false];
      const frame = frameAt(pc);
      const place = placeText(frame) ?? (atBarrier || !frame.function ? hex(pc) : frame.function);
      const key = `${state} ${place}`;
      const group = groups.get(key) ?? { place, state, atBarrier, lanesByPc: new Map(), warps: 0, blocks: new Map() };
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
    .map(({ place, state, warps, blocks }) => [
      String(warps),
      state,
      place,
      blocks.size > MAX_BLOCKS_LISTED ? plural(blocks.size, "block") : [...blocks.values()].map(blockText).join(" "),
    ]);
  const title =
    groups.length > MAX_ROWS ? `Where the warps are: ${MAX_ROWS} of ${groups.length} places` : "Where the warps are";
  return { title, columns: ["warps", "state", "place", "blocks"], rows, share: "symbols", key: true };
}
