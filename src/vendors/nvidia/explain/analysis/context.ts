/** What the parts of one diagnosis share: the fault's facts, its emulated launch and the budget. */
import type { Region } from "../../../../execution/record.js";
import type { Budget } from "../../isa/emulator/budget.js";
import { Emulator } from "../../isa/emulator/emulator.js";
import { countOf, EmulatedLaunch } from "../../isa/emulator/launch.js";
import { Program } from "../../isa/emulator/program.js";
import type { FaultSite } from "./site.js";

const REMEMBERED_REGIONS = 16;

export class OverBudget extends Error {}

export class Context {
  readonly launch: EmulatedLaunch;
  readonly pc: number;
  private readonly live: { start: number; end: number }[] = [];

  constructor(
    readonly site: FaultSite,
    readonly budget: Budget,
    /** Contexts of one kernel may share what has been decoded of it. */
    readonly program = new Program(site.sm, site.codeAt),
  ) {
    budget.beginDiagnosis();
    this.launch = new EmulatedLaunch(this.program, site);
    this.pc = Number(site.pc);
  }

  emulator(...goals: number[]): Emulator {
    return new Emulator(this.launch, this.budget, goals);
  }

  /** Whether the kernel can be emulated from its entry. */
  get isRunnable(): boolean {
    const threads = countOf(this.site.blockDim ?? [0, 0, 0]);
    return this.site.entry !== undefined && threads >= 1 && threads <= 1024;
  }

  /** From sm_90 the driver keeps the first KiB of a block's shared memory for itself. */
  get sharedStart(): number {
    return this.site.sm >= 90 ? 1024 : 0;
  }

  regionAt(address: bigint): Region | undefined {
    return this.site.regionAt?.(address);
  }

  /** The buffer that holds an address, if the kernel may use it. It is cached, since every access asks. */
  liveRangeAt(address: number): { start: number; end: number } | undefined {
    for (const range of this.live) if (address >= range.start && address < range.end) return range;
    const region = this.regionAt(BigInt(address));
    if (!region || !isUsable(region)) return undefined;
    this.live.unshift({ start: Number(region.start), end: Number(region.start) + region.bytes });
    this.live.length = Math.min(this.live.length, REMEMBERED_REGIONS);
    return this.live[0];
  }

  lineAt(pc: number): number | undefined {
    return this.site.lineAt?.(BigInt(pc));
  }
}

export const isUsable = ({ buffer: { state } }: Region): boolean => state === undefined || state === "unreadable";
