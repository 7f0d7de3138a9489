/** The finding of a core that was asked for while kernels ran. */

import { memoize } from "es-toolkit/function";
import { launchSuspects, nameInText } from "../../../execution/describe.js";
import { attempt, type FaultInputs } from "../../../execution/fault-inputs.js";
import type { KernelFinding, ResolvedLaunch } from "../../../execution/resolved-launch.js";
import { functionName } from "../../../formats/demangle.js";
import { type Cause, decided, suspected } from "../../../model/cause.js";
import type { Dim3, Frame } from "../../../model/common.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import { splitAtUser } from "../../../model/frames.js";
import { isCollectiveKernel } from "../../../model/kernel.js";
import { sole, sumOf } from "../../../util/lists.js";
import { plural } from "../../../util/units.js";
import type { Device, Grid } from "../dump/device.js";
import { instructionBefore, kernelAt, type LoadedKernel } from "../dump/fault.js";
import type { Lane } from "../dump/threads.js";
import type { Cubin } from "../isa/cubin.js";
import { Budget } from "../isa/emulator/budget.js";
import { contextForCopies } from "./analysis/bulk-copy.js";
import { WaitFinder } from "./analysis/warp-waits.js";
import { type CoreInputs, coreFields, framesAt, resolveInCore } from "./core-facts.js";
import { type Deadlock, deadlockOf } from "./deadlock.js";
import { lineInformationAdvice } from "./line-advice.js";
import { launchSite } from "./site.js";
import { SPIN_ADVICE, spinningOf } from "./spinning.js";
import { blockText, type WarpGroup, warpGroupsOf, warpGroupTable } from "./waiting.js";

const MAX_OTHERS_NAMED = 4;

interface Running {
  device: Device;
  grid: Grid;
  kernel?: LoadedKernel;
}

const isCollective = ({ kernel }: Running) => isCollectiveKernel(kernel?.symbol);

/** Oldest first, but collectives last: they rightly wait for any other kernel that is stuck. */
function runningGrids(inputs: CoreInputs): Running[] {
  return inputs.core.devices
    .flatMap((device) =>
      device.grids.map((grid) => ({ device, grid, kernel: attempt(inputs, () => kernelAt(device, grid.entry)) })),
    )
    .sort((a, b) => Number(isCollective(a)) - Number(isCollective(b)) || Number((a.grid.id ?? 0n) - (b.grid.id ?? 0n)));
}

function blocksIn(groups: WarpGroup[]): Dim3[] {
  return [...new Map(groups.flatMap(({ blocks }) => [...blocks])).values()];
}

/** The block that the rest wait for: the only one with a warp that is not at a barrier, or the only one left. */
function awaitedBlock(groups: WarpGroup[]): Dim3 | undefined {
  const running = groups.filter(({ atBarrier }) => !atBarrier);
  return sole(blocksIn(running.length > 0 ? running : groups));
}

/** Among many blocks that all run, one that is alone in its place is likely the one that they wait for. */
function oddBlockSuspects(groups: WarpGroup[]): Cause[] {
  const running = groups.filter(({ atBarrier }) => !atBarrier);
  const common = running.filter(({ blocks }) => blocks.size > 1);
  const odd = blocksIn(running).filter((block) => !common.some(({ blocks }) => blocks.has(block.join())));
  const [block] = odd;
  return suspected(block && odd.length === 1 && common.length > 0 && { kind: "awaited-block", block });
}

function stateText(groups: WarpGroup[], block: Dim3 | undefined): string {
  const count = (atBarrier: boolean) => sumOf(groups, (group) => (group.atBarrier === atBarrier ? group.warps : 0));
  const [running, waiting] = [count(false), count(true)];
  const where = block ? ` of block ${blockText(block)}` : "";
  if (running === 0) return waiting === 0 ? "" : `: all ${plural(waiting, "warp")}${where} at barriers`;
  return `: ${plural(running, "warp")}${where} running${waiting > 0 ? `, ${waiting} at a barrier` : ""}`;
}

const samePlace = (a: Frame, b?: Frame) => a.function === b?.function && a.file === b?.file && a.line === b?.line;

/** The outer frames that two stacks share. Where they are on different lines of one function, that has no line. */
function commonFrames(stack: Frame[], other: Frame[]): Frame[] {
  const beside = (at: number) => other[at + other.length - stack.length];
  const parting = stack.findLastIndex((frame, at) => !samePlace(frame, beside(at)));
  const [frame, shared] = [stack[parting], stack.slice(parting + 1)];
  return frame?.function && frame.function === beside(parting)?.function
    ? [{ function: frame.function, file: frame.file, inlined: frame.inlined }, ...shared]
    : shared;
}

function stackAt(inputs: FaultInputs, device: Device, pc: bigint, lane: Lane): Frame[] {
  const callers = lane.returnAddresses().map((address) => instructionBefore(device, address));
  return [pc, ...callers].flatMap((address) => framesAt(inputs, device, address));
}

/** Where the warps are that the rest wait for. Those in a loop are each at an instruction of their own. */
function stackOf(inputs: FaultInputs, device: Device, groups: WarpGroup[]): Frame[] {
  const awaited = groups.filter(({ atBarrier }) => atBarrier === groups[0]?.atBarrier);
  const [first = [], ...others] = awaited
    .flatMap(({ lanesByPc }) => [...lanesByPc])
    .map(([pc, lane]) => stackAt(inputs, device, pc, lane));
  return others.reduce(commonFrames, first);
}

function waitsOf(inputs: FaultInputs, { device, grid, kernel }: Running, launch: ResolvedLaunch<Cubin> | undefined) {
  const site = {
    ...(kernel ? launchSite(kernel.code, launch) : { parameters: [], sm: device.sm ?? 0 }),
    ...({ fault: "other", pc: grid.entry ?? 0n, blockDim: grid.blockDim, cluster: grid.cluster } as const),
    // A kernel may call into another module.
    codeAt: (address: bigint) => device.moduleAt(address)?.cubin.codeAt(address),
  };
  const context = contextForCopies(site, new Budget());
  const finder = new WaitFinder(context);
  const blocks = device.multiprocessors
    .flatMap((each) => each.blocks())
    .flatMap((block) => (block.gridId === grid.id && block.index ? finder.inBlock(block, block.index) : []));
  return {
    groups: warpGroupsOf(inputs, device, blocks),
    spinning: spinningOf(context, blocks),
    deadlock: deadlockOf(
      context,
      blocks,
      memoize((pc: number) => framesAt(inputs, device, BigInt(pc))),
    ),
  };
}

function deadlockText({ blocks }: Deadlock, groups: WarpGroup[]): string {
  const [block, others] = [sole(blocks), blocksIn(groups).length - blocks.length];
  const subject = block ? `block ${blockText(block)} is` : `${blocks.length} blocks are`;
  return `: ${subject} deadlocked${others > 0 ? `, and ${plural(others, "other has", "others have")} not ended` : ""}`;
}

function adviceFor(running: Running, groups: WarpGroup[]): string[] {
  // Waiting for a peer takes a loop. A reduction within a block may have a collective's name, and stick at its barriers.
  const isAtBarriers = groups.length > 0 && groups.every(({ atBarrier }) => atBarrier);
  if (isAtBarriers) return ["Check that every thread of a block reaches the same barriers, in the same order."];
  if (isCollective(running)) return ["A collective waits for its peers. Look for the rank that never entered it."];
  if (groups.length === 0) return [];
  return ["Check what ends the loop that the running warps are in, and whether anything can still make it true."];
}

export function hangFinding(inputs: CoreInputs): KernelFinding<Cubin> | undefined {
  const [running, ...others] = runningGrids(inputs);
  if (!running) return undefined;
  const { device, grid, kernel } = running;
  const launch = kernel && resolveInCore(inputs, { ...kernel, running: grid });
  const found = attempt(inputs, () => waitsOf(inputs, running, launch));
  const { groups = [], deadlock } = (inputs.core.whole && found) || {};
  const spinning = inputs.core.whole && !deadlock && !isCollective(running) ? found?.spinning : undefined;
  const block = deadlock ? sole(deadlock.blocks) : awaitedBlock(groups);
  const stack = deadlock
    ? splitAtUser(stackAt(inputs, device, BigInt(deadlock.waiter.wait.pc), deadlock.waiter.lane)).own
    : stackOf(inputs, device, groups);
  const verb = inputs.record?.trigger === "hang" ? "did not finish" : "was still running when the core was asked for";
  const alsoRunning = others.slice(0, MAX_OTHERS_NAMED).map((other) => nameInText(other.kernel?.symbol));
  const finding = newFinding({
    category: "hang",
    vendor: "nvidia",
    summary: `${nameInText(launch?.symbol)} ${verb}${deadlock ? deadlockText(deadlock, groups) : stateText(groups, block)}`,
    signature: signatureOf("nvidia", "hang", launch && functionName(launch.symbol)),
    ...coreFields(inputs, device, launch),
    block,
    stack: stack.length > 0 ? stack : undefined,
    facts: others.length > 0 ? [{ label: "also running", value: alsoRunning.join(", "), share: "symbols" }] : undefined,
    barriers: deadlock?.groups,
    tables:
      groups.length > 0
        ? [{ ...warpGroupTable(groups), key: !deadlock || groups.some(({ atBarrier }) => !atBarrier) }]
        : undefined,
    causes: [
      ...(deadlock ? [deadlock.cause] : block ? [] : oddBlockSuspects(groups)),
      ...(spinning ? [decided(spinning.claim, (!spinning.isAll || others.length > 0) && "partial-proof")] : []),
      ...launchSuspects(launch),
    ],
    advice: [
      ...(deadlock ? [deadlock.advice] : spinning?.isAll ? [SPIN_ADVICE] : adviceFor(running, groups)),
      ...(stack[0]?.file ? [] : lineInformationAdvice(inputs, launch, stack)),
    ],
  });
  return { finding, launch };
}
