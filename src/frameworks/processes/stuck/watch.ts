/**
 * Looks at a run's processes now and then. Under `--hang` it saves a scene when nothing has progressed, and withdraws it
 * if the job goes on. And it keeps the last stacks of a long wait, since a timeout is heard of only when it is too late.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { userFrame } from "../../../model/frames.js";
import type { Finding } from "../../../model/report.js";
import type { Ending, Run } from "../../../platform/capture.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { messageOf } from "../../../util/errors.js";
import { shellQuote } from "../../../util/shell.js";
import type { Census } from "../census.js";
import type { ProcessStacks } from "../stacks/file.js";
import { Job } from "./job.js";
import { localWaits, secondsSinceWork, stillPlaces } from "./local.js";
import { startStuckScene } from "./save.js";
import { Sighting } from "./sighting.js";

/** So that a wait is seen at several looks before its limit. */
const LOOKS_PER_LIMIT = 5;
/** Seconds between looks. */
const INTERVAL = { shortest: 0.2, longest: 60, withOtherHosts: 5, whileStuck: 0.5 };
/** After a timeout, ranks take a while to say so. */
const SECONDS_TO_LOG = 5;
/** And a launcher may say so only when it has killed them all. */
const SECONDS_TO_END = 180;
const CLOSE_LOOKS = { count: 50, everyMs: 20 };
const NEVER = Number.POSITIVE_INFINITY;

export class StuckWatch {
  readonly #jobs = new Map<string, Job>();
  readonly #hangSeconds: number;
  #timer?: NodeJS.Timeout;
  #lastLook = Date.now();
  #turn: Promise<void> = Promise.resolve();
  #hasEnded = false;
  /** The last long wait of ranks. */
  #kept?: Sighting;
  /** The scene that stands unless the job goes on. */
  #open?: { sighting: Sighting; scene: SceneWriter };

  constructor(
    private readonly run: Run,
    private readonly census: Census,
  ) {
    this.#hangSeconds = run.settings.hangSeconds ?? NEVER;
    this.schedule();
  }

  /** Called again whenever a process group is made. */
  schedule(): void {
    for (const [id, job] of this.#jobs) if (job.isReplaced && this.#jobs.delete(id)) job.leave();
    for (const { member } of this.census.joined.values()) {
      const { job, size } = member;
      if (size > 1 && !this.#jobs.has(job)) this.#jobs.set(job, new Job(job, size, this.run, this.census));
    }
    clearTimeout(this.#timer);
    if (this.#hasEnded || (this.#jobs.size === 0 && this.#hangSeconds === NEVER)) return;
    const due = Math.max(0, this.#lastLook + 1000 * this.#interval - Date.now());
    const listens = this.#liveJobs.some(({ spansHosts }) => spansHosts);
    const wait = listens ? Math.min(due, 1000 * INTERVAL.withOtherHosts) : due;
    this.#timer = setTimeout(() => this.#inTurn(() => this.#tick(wait === due)), wait).unref();
  }

  /** A rank is held as it aborts, with a timeout in the log: that is how a watchdog ends it. Other hosts get one look. */
  beforeAbort(): Promise<void> {
    const held = this.#inTurn(async () => {
      const answered = Date.now() + 1000 * (INTERVAL.withOtherHosts + 1);
      const awaitsHosts = () => this.#kept?.of?.view.standstill?.unknown[0] !== undefined && Date.now() < answered;
      for (let looks = 0; this.#liveJobs.length > 0 && (looks < 2 || awaitsHosts()); looks++) {
        await sleep(1000 * INTERVAL.shortest * Math.min(looks, 2));
        for (const job of this.#liveJobs) job.listen();
        this.#look(true);
      }
    });
    void this.#inTurn(() => sleep(0).then(() => this.#reportTimeout()));
    return held;
  }

  async finish({ exit, logFindings }: Ending): Promise<void> {
    this.#hasEnded = true;
    clearTimeout(this.#timer);
    await this.#turn;
    for (const job of this.#liveJobs) job.listen();
    if (this.#hasTimedOut(logFindings) && (exit.code !== 0 || this.#open)) await this.#reportTimeout();
    if (exit.code === 0) this.#withdraw();
    if (this.#open) await this.run.finishScene(this.#open.scene);
    for (const job of this.#jobs.values()) job.leave();
  }

  get #liveJobs(): Job[] {
    return [...this.#jobs.values()].filter(({ hasTimedOut }) => !hasTimedOut);
  }

  get #interval(): number {
    const jobs = this.#liveJobs;
    const limit = Math.min(this.#hangSeconds, ...jobs.map(({ timeout }) => timeout));
    const talks = jobs.some(({ spansHosts, isAsked }) => spansHosts && (isAsked || this.#kept));
    const longest = this.#open ? INTERVAL.whileStuck : talks ? INTERVAL.withOtherHosts : INTERVAL.longest;
    return Math.max(INTERVAL.shortest, Math.min(longest, limit / LOOKS_PER_LIMIT));
  }

  #inTurn(step: () => Promise<void>): Promise<void> {
    this.#turn = this.#turn.then(step).catch((error) => this.run.tell(`taking stacks failed: ${messageOf(error)}`));
    return this.#turn;
  }

  async #tick(isDue: boolean): Promise<void> {
    try {
      for (const job of this.#liveJobs) job.listen();
      if (this.#hasEnded || !(isDue || this.#liveJobs.some(({ isAsked }) => isAsked))) return;
      // A job that is being torn down moves, and waits, in ways that say nothing of it.
      if (this.run.isStopping()) {
        this.#lastLook = Date.now();
        return;
      }
      const { all, stuck } = this.#look(false);
      await this.#follow(all);
      const isOver = this.#liveJobs.length < this.#jobs.size;
      const confirmed = stuck && !this.#open && !isOver && (await this.#confirm(stuck));
      if (confirmed) await this.#reportHang(confirmed);
    } finally {
      this.schedule();
    }
  }

  /** Keeps any long wait of ranks. Returns what has stood still for as long as `--hang` says. */
  #look(isAborting: boolean): { all: ProcessStacks[]; stuck?: Sighting } {
    const limit = this.#hangSeconds;
    this.#lastLook = Date.now();
    const all = this.census.look();
    const sightings = this.#liveJobs.flatMap((job) => {
      const long = isAborting ? 0 : Math.min(limit / 2, job.timeout / (2 * LOOKS_PER_LIMIT));
      const view = job.view(all, long);
      const { standstill, own } = view;
      job.tell(view, long, 3 * INTERVAL.withOtherHosts);
      if (!standstill || standstill.waited < long || own.length === 0) return [];
      const deadline = isAborting ? 0 : Date.now() + 1000 * (job.timeout - standstill.waited - 2 * this.#interval);
      const places = own.flatMap(({ place }) => place ?? []);
      const sighting = new Sighting(all, places, { job, view, deadline });
      if (!this.#kept?.saysMoreThan(sighting)) this.#kept = sighting;
      const forAnswers =
        standstill.unknown.length > 0 ? 3 * Math.min(INTERVAL.withOtherHosts, limit / LOOKS_PER_LIMIT) : 0;
      // A rank that is still starting is not known to be one.
      const mayStart = standstill.unknown.length > 0 && secondsSinceWork(all) < limit;
      return { sighting, isStuck: !mayStart && standstill.seconds >= limit + forAnswers };
    });
    if (sightings.length > 0 || limit === NEVER)
      return { all, stuck: sightings.find(({ isStuck }) => isStuck)?.sighting };
    const local = localWaits(all).find(({ seconds }) => seconds >= limit);
    return { all, stuck: local && new Sighting(all, stillPlaces(local)) };
  }

  /** A thread at work may be in the same function at a few looks by chance, but not at many. */
  async #confirm(sighting: Sighting): Promise<Sighting | undefined> {
    const running = sighting.places.filter(({ thread }) => thread.isRunning).map(({ process }) => process.pid);
    if (running.length === 0) return sighting;
    for (let look = 0; look < CLOSE_LOOKS.count && !this.#hasEnded; look++) {
      await sleep(CLOSE_LOOKS.everyMs);
      this.census.lookAgain(running);
    }
    return this.#hasEnded || this.run.isStopping() ? undefined : this.#look(false).stuck;
  }

  /** What has become of the waits that were seen before: a timeout, progress, or neither. */
  async #follow(all: ProcessStacks[]): Promise<void> {
    const [kept, open] = [this.#kept, this.#open?.sighting];
    const hasChanged = kept?.follow(all);
    if (open !== kept) open?.follow(all);
    const mayHaveTimedOut = hasChanged && kept?.mayHaveTimedOut;
    if (this.#hasTimedOut(mayHaveTimedOut ? await this.run.findingsInOutput() : [])) return this.#reportTimeout();
    if (mayHaveTimedOut && kept.seconds < SECONDS_TO_LOG + this.#interval) return;
    if (kept?.hasGoneOn || (hasChanged && kept && kept.seconds > SECONDS_TO_END)) this.#kept = undefined;
    if (open?.hasGoneOn) this.#withdraw();
  }

  /** A rank that times out closes its connections, and its peers may say so first. */
  #hasTimedOut([first]: Finding[]): boolean {
    const isLogged = first?.category === "hang" || first?.category === "communication";
    return this.#kept?.of?.job.hasTimedOutElsewhere || (isLogged && this.#kept?.mayHaveTimedOut === true);
  }

  async #reportTimeout(): Promise<void> {
    const [kept, open] = [this.#kept, this.#open];
    if (!kept?.of) return;
    this.#kept = this.#open = undefined;
    kept.of.job.noteTimeout(kept.of.view);
    await this.run.finishScene(open?.scene ?? startStuckScene(this.run, this.census, kept, "timeout"));
  }

  /** The whole report waits until the scene stands: a log that held it would show a fault that there never was. */
  async #reportHang(sighting: Sighting): Promise<void> {
    const scene = startStuckScene(this.run, this.census, sighting, "hang");
    this.#open = { sighting, scene };
    const [finding] = (await this.run.previewScene(scene)).findings;
    const { file, line } = userFrame(finding?.process?.stack) ?? {};
    const what = `${finding?.summary ?? "nothing has progressed"}${file ? ` (${file}:${line})` : ""}`;
    this.run.tell(`${what}; unless the job goes on, see \`faultscene explain ${shellQuote(scene.folder)}\``);
  }

  #withdraw(): void {
    if (!this.#open) return;
    this.run.withdrawScene(this.#open.scene);
    this.#open = undefined;
    this.run.tell("the job was only slow and has gone on, so that scene is withdrawn");
  }
}
