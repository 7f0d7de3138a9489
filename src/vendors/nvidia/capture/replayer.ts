/**
 * Runs the unfinished launches again, in processes of ours: first with nothing armed, to find the one that meets the
 * program's fault, and then that one with a core armed.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { Launch } from "../../../execution/launches.js";
import type { ReplayedFault, ReplayRecord } from "../../../execution/replay-file.js";
import type { Run } from "../../../platform/capture.js";
import { uniqueBy } from "../../../util/lists.js";
import { assertsIn, type Likeness, likenessOf, VAGUE_ERROR, withAssertsOf } from "../dump/fault-record.js";
import { type ChildResult, ReplayChild } from "../replay/child.js";
import type { Plan, PlannedLaunch, Refusal } from "../replay/plan.js";
import { coreVariables } from "./core-variables.js";
import type { HeldRecord } from "./held.js";
import type { ReplayPlanner } from "./replay-plan.js";

/** A launch that ran clean may fault on inputs that have changed since, and each fault costs a process. */
const MOST_SEARCHES = 5;
const KERNEL_SECONDS = { search: 2, hang: 0.5, part: 1, whole: 10 };
/** For a worker's start, its kernels and its core. A dump that stalls is ended by this. */
const WORKER_SECONDS = { part: 12, whole: 40 };
/** How many multiprocessors each attempt at a core gets. A cluster needs more, and a slow kernel goes on to more. */
const PARTS = [2, 16];
/** With cores armed, the driver notices a bad last store about 1 ms after the kernel has ended. */
const CORE_START_MS = 300;
const EXIT_MS = 3000;

export interface Candidate {
  /** The first of those that would run alike. */
  launch: Launch;
  plan: PlannedLaunch;
}

export interface Replayed {
  /** Absent unless a launch met a fault, or all ran clean. */
  record?: ReplayRecord;
  coreFile?: string;
  /** Where the kernel's variables lay in the replay. */
  variables?: Record<string, string>;
  /** Why there is no core. */
  problem?: string;
}

interface Met {
  candidate: Candidate;
  fault: ReplayedFault;
  likeness: Likeness;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export class Replayer {
  /** Started ahead of need, by whether a core is armed. */
  readonly #idle = new Map<boolean, ReplayChild>();
  readonly #endings: Promise<void>[] = [];
  #mustStay = true;
  /** By launch: whether it has run clean, just as the program ran it, and never otherwise. */
  readonly #ranClean = new Map<Launch, boolean>();

  constructor(
    private readonly run: Run,
    private readonly program: HeldRecord,
    private readonly env: NodeJS.ProcessEnv,
    private readonly folder: string,
    willSearch: boolean,
  ) {
    for (const isArmed of willSearch ? [false, true] : [true]) this.#idle.set(isArmed, this.#start(isArmed));
  }

  /** Resolves when every process that ran a kernel has left the GPU. */
  async stop(): Promise<void> {
    for (const child of this.#idle.values()) child.stop();
    await Promise.all(this.#endings);
  }

  /** `groups` has the first launch of each kind that may have faulted, oldest first. */
  async replay(groups: Launch[], planner: ReplayPlanner): Promise<Replayed> {
    const replayed = await this.#findFault(groups, planner);
    const ranClean = !replayed.record && groups.length > 0 && groups.every((launch) => this.#ranClean.get(launch));
    return ranClean ? { ...replayed, record: { launch: "", rivals: groups.length, faults: [], ranClean } } : replayed;
  }

  async #findFault(groups: Launch[], planner: ReplayPlanner): Promise<Replayed> {
    const candidates = groups.flatMap((launch) => {
      const plan = planner.launch(launch);
      return plan ? { launch, plan } : [];
    });
    const [first] = candidates;
    if (!first) return { problem: "the kernel's code or arguments were not recorded, or it is a collective" };
    if (groups.length === 1) return this.#takeCore(first, planner, { rivals: 0, faults: [] });
    const found = await this.#search(candidates, planner);
    if ("problem" in found) return found;
    const rivals = groups.length - 1 - found.cleared;
    return this.#takeCore(found.candidate, planner, { rivals, faults: [found.fault] });
  }

  /** The first launch whose fault is the program's, or failing that the first whose fault is like it. */
  async #search(all: Candidate[], planner: ReplayPlanner): Promise<(Met & { cleared: number }) | { problem: string }> {
    let [left, cleared, alike]: [Candidate[], number, Met?] = [all, 0];
    let problem = "no unfinished launch met this fault when it was run again";
    for (let round = 0; round < MOST_SEARCHES && left.length > 0; round++) {
      const result = await this.#runInTurn(left, planner);
      if ("refusal" in result) {
        problem = result.refusal;
        break;
      }
      const { passed, met } = result;
      cleared += passed;
      if (!met) break;
      left = left.slice(left.indexOf(met.candidate) + 1);
      // Whatever was queued behind a kernel that hangs has not started.
      if (met.likeness === "alike" && this.#isHang) return { ...met, cleared: cleared + left.length };
      if (met.likeness === "same") return { ...met, cleared };
      if (met.likeness === "alike") alike ??= met;
      else if (met.fault.status !== undefined) cleared++;

      const chained = round === 0 && left.length >= MOST_SEARCHES ? await this.#runChained(all, planner) : undefined;
      if (chained?.likeness === "same") return { ...chained, cleared };
    }
    return alike ? { ...alike, cleared } : { problem };
  }

  /** Each launch gets its buffers as the fault left them. Those of the one that faulted are just what it had. */
  async #runInTurn(candidates: Candidate[], planner: ReplayPlanner): Promise<{ passed: number; met?: Met } | Refusal> {
    const timeoutSeconds = this.#isHang ? KERNEL_SECONDS.hang : KERNEL_SECONDS.search;
    const result = await this.#launch(candidates, planner, false, { timeoutSeconds });
    if ("refusal" in result) return result;
    const { last, skipped, status } = result.outcome;
    const candidate = candidates[last];
    if (status === 0 || !candidate) return { passed: candidates.length - skipped.length };
    const fault = this.#faultOf(result, candidate);
    return { passed: last - skipped.length, met: { candidate, fault, likeness: likenessOf(this.program, fault) } };
  }

  /** Each launch gets what those before it wrote, since every layer of a model may reuse one temporary. */
  async #runChained(all: Candidate[], planner: ReplayPlanner): Promise<Met | undefined> {
    const uploads = uniqueBy(
      all.flatMap(({ plan }) => plan.uploads),
      ({ file }) => file,
    );
    const chained = all.map(({ launch, plan }, at) => ({
      launch,
      plan: { ...plan, uploads: at === 0 ? uploads : [] },
    }));
    const result = await this.#runInTurn(chained, planner);
    const met = "met" in result ? result.met : undefined;
    const candidate = met && all[chained.indexOf(met.candidate)];
    return candidate && { ...met, candidate };
  }

  async #takeCore(
    candidate: Candidate,
    planner: ReplayPlanner,
    known: Omit<ReplayRecord, "launch">,
  ): Promise<Replayed> {
    const { cooperative, cluster, grid } = candidate.plan;
    const hasClusters = cluster?.some((size) => size > 1);
    // Blocks that wait for each other must all be running.
    const isWorthParting = (size: number) => !cooperative && !this.#isHang && grid[0] * grid[1] * grid[2] > size;
    const sizes = [...PARTS.slice(hasClusters ? 1 : 0).filter(isWorthParting), undefined];
    const record = { ...known, launch: candidate.launch.id ?? "" };
    // More shared memory would hide an overrun of it, which only a multiprocessor's own error can be.
    const { pages = [], warps = [] } = this.program.faultRecord ?? {};
    const mayBeStore =
      warps.length === 0 && (pages.some(({ access }) => access !== "read") || this.program.errorCode === VAGUE_ERROR);
    let problem = "";
    for (let at = 0; at < sizes.length; at++) {
      const multiprocessors = sizes[at];
      const result = await this.#launch([candidate], planner, true, {
        multiprocessors,
        sparse: multiprocessors !== undefined && mayBeStore,
        timeoutSeconds: KERNEL_SECONDS[this.#isHang ? "hang" : multiprocessors ? "part" : "whole"],
        coreStartMs: CORE_START_MS,
      });
      if ("refusal" in result) {
        problem = result.refusal;
        if (result.reason) break;
        continue;
      }
      const { coreFile, outcome } = result;
      const faults = [...known.faults, this.#faultOf(result, candidate)];
      if (coreFile) return { record: { ...record, faults }, coreFile, variables: outcome.variables };
      if (outcome.status) return { record: { ...record, faults }, problem: "the driver wrote none of the replay" };
      problem = `its launch ${outcome.status === 0 ? "ran clean" : "did not finish"} when it was run again`;
      // It may take the whole GPU for its threads to race.
      if (outcome.status === 0) at = Math.max(at, sizes.length - 2);
    }
    return { record: known.faults.length > 0 ? record : undefined, problem };
  }

  get #isHang(): boolean {
    return this.program.trigger === "hang";
  }

  #start(isArmed: boolean): ReplayChild {
    const variables = (file: string) => coreVariables(this.run.settings.level, file, this.env, true);
    return new ReplayChild(this.folder, {
      env: this.env,
      ...(isArmed && { core: { variables, onHang: this.#isHang } }),
    });
  }

  /** Tries again where the worker's own memory was in the way, and where the program's was. */
  async #launch(
    candidates: Candidate[],
    planner: ReplayPlanner,
    isArmed: boolean,
    options: Pick<Plan, "timeoutSeconds" | "multiprocessors" | "sparse" | "coreStartMs">,
  ): Promise<ChildResult | Refusal> {
    const plan = {
      ...planner.memoryOf(candidates.map(({ launch }) => launch)),
      ...options,
      launches: candidates.map((each) => each.plan),
    };
    const reasons: Refusal["reason"][] = [];
    for (;;) {
      const child = this.#idle.get(isArmed) ?? this.#start(isArmed);
      this.#idle.delete(isArmed);
      const patience = WORKER_SECONDS[options.multiprocessors ? "part" : "whole"];
      const result = await child.run({ ...plan, mustStay: this.#mustStay }, patience);
      this.#endings.push(child.ended());
      if (!("refusal" in result)) this.#noteRuns(candidates, result, options.multiprocessors === undefined);
      if (!("refusal" in result) || !result.reason) return result;
      const isRepeat = reasons.includes(result.reason);
      reasons.push(result.reason);
      if (result.reason === "moved") this.#mustStay = !isRepeat;
      else if (isRepeat || !(await this.#programEnds())) return result;
    }
  }

  #noteRuns(candidates: Candidate[], { outcome, coreFile }: ChildResult, isOnWholeGpu: boolean): void {
    const { last, skipped, status, shifts } = outcome;
    for (const [at, { launch }] of candidates.slice(0, last + 1).entries()) {
      if (at === last && (status !== 0 || coreFile)) this.#ranClean.set(launch, false);
      else if (isOnWholeGpu && shifts.length === 0 && !skipped.includes(at) && !this.#ranClean.has(launch))
        this.#ranClean.set(launch, true);
    }
  }

  async #programEnds(): Promise<boolean> {
    const deadline = performance.now() + EXIT_MS;
    while (isAlive(this.program.pid) && performance.now() < deadline) await sleep(20);
    return !isAlive(this.program.pid);
  }

  #faultOf({ outcome, output }: ChildResult, { launch }: Candidate): ReplayedFault {
    const { status, faultRecord, shifts, variables, extraSharedBytes } = outcome;
    const ofVariables = (launch.module?.variables ?? []).flatMap(({ symbol, address }) => {
      const now = variables[symbol];
      return now ? String(BigInt(now) - BigInt(address)) : [];
    });
    const asserts = assertsIn(output);
    const fault = {
      status,
      faultRecord,
      shifts: [...new Set([...shifts, ...ofVariables])],
      moved: shifts.length > 0,
      extraSharedBytes: extraSharedBytes || undefined,
      asserts: asserts.length > 0 ? asserts : undefined,
    };
    return withAssertsOf([this.run.output()], fault);
  }
}
