/** Re-executes a warp that is still in the core, from the kernel's entry up to the registers that it has there. */
import { STACK_POINTER } from "../../dump/threads.js";
import type { Flow } from "../../isa/emulator/flow.js";
import { ancestorsOf, sourcesOf } from "../../isa/emulator/history.js";
import type { Machine, Watcher } from "../../isa/emulator/machine.js";
import type { Touch } from "../../isa/emulator/touch.js";
import { firstLane, lanesOf, type Value } from "../../isa/emulator/value.js";
import type { Warp } from "../../isa/emulator/warp.js";
import type { Attempt } from "./attempts.js";
import { holdsTheWarp, type Sighting } from "./backward.js";
import { type Case, RUNNING_SHARE } from "./case.js";
import { roundsToCore, roundsToEdge } from "./leaps.js";
import { pointerOf } from "./pointer.js";
import { agrees, learnFromCore, type Stop, valuesOf } from "./registers.js";
import { mayFault } from "./verdict.js";

export interface Replay {
  /** The access after which the registers were the core's. */
  confirmed?: Sighting;
  /** Its address came from the re-execution alone, with nothing taken from the core. */
  independent: boolean;
  /** What it lacked was in shared memory or in code that it left out, so a fuller run may know more. */
  improvable?: boolean;
  first?: Touch;
  /** R1 at that first execution. */
  stackPointer?: Value;
  /** By lane, the first execution of the faulting instruction that left the buffer it started in. */
  departures: Map<number, Touch>;
  /** Registers that cannot have changed between a point that the run passed and the fault. */
  seed: (Value | undefined)[];
  /** It followed the warp to its end, and so would have met the core's registers if its inputs were the GPU's. */
  finished: boolean;
  /** It left out rounds of a loop. */
  hurried?: boolean;
}

export interface Subject {
  machine: Machine;
  flow: Flow;
  stop: Stop;
  /** Every lane at the stop came straight from the faulting instruction. */
  straight: boolean;
  index: number;
  /** What the registers alone say. */
  seen?: Sighting;
}

function hasLostHistory(touch: Touch): boolean {
  const unknown = touch.lanes & ~touch.known;
  const cells = unknown === 0 ? [] : touch.parts.map((value) => ({ value, lane: firstLane(unknown) }));
  return ancestorsOf(cells, sourcesOf).some(({ value }) => /opaque|moved/.test(value.origin.kind));
}

class Follower implements Watcher {
  readonly replay: Replay = { independent: false, departures: new Map(), seed: [], finished: false };
  readonly mayLeap: Watcher["mayLeap"];
  private suspicious: Touch | undefined;
  private latest: Touch | undefined;
  private home = { start: 0, end: Number.POSITIVE_INFINITY };

  constructor(
    private readonly given: Case,
    private readonly subject: Subject,
    hurries: boolean,
  ) {
    if (!hurries) return;
    this.mayLeap = (leap) =>
      leap.warp.index === subject.index
        ? Math.min(roundsToEdge(given, leap), roundsToCore(subject.stop, leap))
        : Number.POSITIVE_INFINITY;
  }

  touched(touch: Touch): boolean {
    if (touch.step.pc !== this.given.pc || touch.warp.index !== this.subject.index || touch.lanes === 0) return false;
    if (!this.replay.first) this.begin(touch);
    for (const lane of lanesOf(touch.enabled & touch.known & ~touch.doubtful)) {
      const address = touch.address(lane);
      const isAway = address < this.home.start || address >= this.home.end;
      if (isAway && !this.replay.departures.has(lane)) this.replay.departures.set(lane, touch);
    }
    this.latest = touch;
    if (mayFault(this.given, touch)) this.suspicious = touch;
    return false;
  }

  private begin(touch: Touch): void {
    this.replay.first = touch;
    this.replay.stackPointer = touch.warp.registers[STACK_POINTER];
    this.keepSeed(touch.warp);
    const region = pointerOf(this.given, touch, lanesOf(touch.lanes)[0] ?? 0)?.region;
    if (region) this.home = { start: Number(region.start), end: Number(region.start) + region.bytes };
  }

  skipping(warp: Warp, { between }: { between: Set<number> }): void {
    if (warp.index === this.subject.index && between.has(this.given.pc)) this.keepSeed(warp);
  }

  keepSeed(warp: Warp): void {
    const { flow } = this.subject;
    const places = warp.paths.map(({ pc }) => pc);
    if (this.replay.seed.length > 0 || places.length === 0 || !places.every((pc) => flow.holds(pc))) return;
    const ahead = flow.mayRunBefore(this.given.pc, places);
    if (ahead && !ahead.unbounded)
      this.replay.seed = warp.registers.map((value, slot) => (ahead.slots.has(slot) ? undefined : value));
  }

  atGoal(warp: Warp, path: { pc: number; lanes: number }): boolean {
    const { stop, index, straight, flow } = this.subject;
    const [touch, lanes] = [this.suspicious, path.lanes & stop.lanes];
    if (warp.index !== index || path.pc !== stop.pc || !touch || lanes === 0) return false;
    const checked = lanes & ~(straight ? 0 : warp.doubtful);
    if (!agrees(warp.registers, stop, checked, touch.taint, touch) || !this.matchesSeen()) return false;
    this.replay.independent = (touch.lanes & ~touch.known) === 0;
    this.replay.improvable = hasLostHistory(touch);
    learnFromCore(warp, stop, lanes, valuesOf(touch));
    const sure = ~touch.doubtful | (straight ? lanes : 0);
    const isOnly = touch === this.replay.first || (touch === this.latest && holdsTheWarp(touch, flow));
    this.replay.confirmed = { touch, sure, complete: isOnly && (checked !== 0 || !flow.isInLoop(touch.step.pc)) };
    return true;
  }

  /** Where both the registers and the re-execution give the latest address, they must give the same one. */
  private matchesSeen(): boolean {
    const [ours, seen] = [this.latest, this.subject.seen];
    // A warp that stands at the faulting instruction has come round to it again.
    if (!ours || !seen || this.subject.stop.pc === this.given.pc) return true;
    const both = ours.enabled & ours.known & seen.touch.known & seen.sure;
    return lanesOf(both).every((lane) => ours.exactAddress(lane) === seen.touch.exactAddress(lane));
  }
}

export function replayWarp(given: Case, subject: Subject, entry: number, { alone, hurries }: Attempt): Replay {
  const follower = new Follower(given, subject, hurries);
  const { machine, stop, index } = subject;
  const { outcome, warps } = machine.run({
    entry,
    block: stop.state.block,
    only: alone ? index : undefined,
    isLate: given.deadline(RUNNING_SHARE),
    watcher: follower,
  });
  const warp = warps.find((candidate) => candidate.index === index);
  if (warp && outcome === "out-of-budget") follower.keepSeed(warp);
  follower.replay.finished = outcome === "finished" && warp?.guessed === false;
  follower.replay.hurried = warp?.block.hurried;
  return follower.replay;
}
