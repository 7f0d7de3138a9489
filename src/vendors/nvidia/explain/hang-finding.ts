/** The finding of a core that was asked for while kernels ran. */

import { coreFields, framesAt, kernelFields, launchSuspects, nameInText } from "../../../execution/describe.js";
import { attempt, type Evidence } from "../../../execution/fault-inputs.js";
import { type Conclusion, kernelRun } from "../../../execution/resolved-launch.js";
import { functionName } from "../../../formats/demangle.js";
import type { Dim3, Frame } from "../../../model/common.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import { sole, sumOf } from "../../../util/lists.js";
import { plural } from "../../../util/units.js";
import type { Core } from "../dump/core.js";
import type { Device, Grid } from "../dump/device.js";
import { instructionBefore, kernelAt, type LoadedKernel } from "../dump/fault.js";
import { lineInformationAdvice } from "./line-advice.js";
import { blockText, type Crowd, crowdsOf, crowdTable } from "./waiting.js";

const MAX_OTHERS_NAMED = 4;

interface Running {
  device: Device;
  grid: Grid;
  loaded?: LoadedKernel;
}

const isCollective = ({ loaded }: Running) => /nccl/i.test(loaded?.symbol.name ?? "");

/** Oldest first, but collectives last: they rightly wait for any other kernel that is stuck. */
function runningGrids(evidence: Evidence, core: Core): Running[] {
  return core.devices
    .flatMap((device) =>
      device.grids.map((grid) => ({ device, grid, loaded: attempt(evidence, () => kernelAt(device, grid.entry)) })),
    )
    .sort((a, b) => Number(isCollective(a)) - Number(isCollective(b)) || Number((a.grid.id ?? 0n) - (b.grid.id ?? 0n)));
}

function blocksIn(crowds: Crowd[]): Dim3[] {
  return [...new Map(crowds.flatMap(({ blocks }) => [...blocks])).values()];
}

/** The block that the rest wait for: the only one with a warp that is not at a barrier, or the only one left. */
function awaitedBlock(crowds: Crowd[]): Dim3 | undefined {
  const running = crowds.filter(({ atBarrier }) => !atBarrier);
  const blocks = blocksIn(running.length > 0 ? running : crowds);
  return sole(blocks);
}

/** Among many blocks that all run, one that is alone in its place is likely the one that they wait for. */
function oddBlockSuspects(crowds: Crowd[]): string[] {
  const running = crowds.filter(({ atBarrier }) => !atBarrier);
  const common = running.filter(({ blocks }) => blocks.size > 1);
  const odd = blocksIn(running).filter((block) => !common.some(({ blocks }) => blocks.has(block.join())));
  const [block] = odd;
  if (!block || odd.length > 1 || common.length === 0) return [];
  return [`Block ${blockText(block)} runs where no other does, so the others may be waiting for it.`];
}

function stateText(crowds: Crowd[], block: Dim3 | undefined): string {
  const count = (atBarrier: boolean) => sumOf(crowds, (crowd) => (crowd.atBarrier === atBarrier ? crowd.warps : 0));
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

/** Where the warps are that the rest wait for. Those in a loop are each at an instruction of their own. */
function stackOf(evidence: Evidence, device: Device, crowds: Crowd[]): Frame[] {
  const awaited = crowds.filter(({ atBarrier }) => atBarrier === crowds[0]?.atBarrier);
  const [first = [], ...others] = awaited
    .flatMap(({ witnesses }) => [...witnesses])
    .map(([pc, lane]) => [pc, ...lane.returnAddresses().map((address) => instructionBefore(device, address))])
    .map((addresses) => addresses.flatMap((pc) => framesAt(evidence, device, pc)));
  return others.reduce(commonFrames, first);
}

function adviceFor(running: Running, crowds: Crowd[]): string[] {
  if (isCollective(running)) return ["A collective waits for its peers. Look for the rank that never entered it."];
  if (crowds.length === 0) return [];
  return crowds.some(({ atBarrier }) => !atBarrier)
    ? ["Check what ends the loop that the running warps are in, and whether anything can still make it true."]
    : ["Check that every thread of a block reaches the same barriers, in the same order."];
}

export function hangFinding(evidence: Evidence, core: Core): Conclusion | undefined {
  const [running, ...others] = runningGrids(evidence, core);
  if (!running) return undefined;
  const { device, grid, loaded } = running;
  const run = loaded && kernelRun(evidence, { symbol: loaded.symbol.name, loaded, grid });
  const found = attempt(evidence, () => crowdsOf(evidence, device, grid));
  const crowds = (core.whole && found) || [];
  const block = awaitedBlock(crowds);
  const stack = stackOf(evidence, device, crowds);
  const verb =
    evidence.recording?.trigger === "hang" ? "did not finish" : "was still running when the core was asked for";
  const alsoRunning = others.slice(0, MAX_OTHERS_NAMED).map((other) => nameInText(other.loaded?.symbol.name));
  const finding = newFinding({
    category: "hang",
    vendor: "nvidia",
    summary: `${nameInText(run?.clues.symbol)} ${verb}${stateText(crowds, block)}`,
    signature: signatureOf("nvidia", "hang", run && functionName(run.clues.symbol)),
    ...coreFields(evidence, device),
    ...kernelFields(evidence, run, device),
    block,
    stack: stack.length > 0 ? stack : undefined,
    facts: others.length > 0 ? [{ label: "also running", value: alsoRunning.join(", "), share: "symbols" }] : undefined,
    tables: crowds.length > 0 ? [crowdTable(crowds)] : undefined,
    suspects: [...(block ? [] : oddBlockSuspects(crowds)), ...launchSuspects(run)],
    advice: [...adviceFor(running, crowds), ...(stack[0]?.file ? [] : lineInformationAdvice(evidence, run, stack))],
  });
  return { finding, run };
}
