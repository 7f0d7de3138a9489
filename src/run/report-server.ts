/**
 * Under `--on-fault raise`, a program that lives on (pytest, a Jupyter kernel) can show its own reports. It connects to
 * the socket in FAULTSCENE_REPORT_SOCKET, and each line of JSON that it sends is answered with one. The other end is
 * python/faultscene/recorder.py.
 */
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { DEVICE_FAULTS } from "../correlate/observations.js";
import { memorySource } from "../formats/bytes.js";
import { resultLine } from "../inputs/result-line.js";
import type { Finding } from "../model/report.js";
import type { Run } from "../platform/capture.js";
import { renderSceneFooter, renderTerminal } from "../render/terminal/report.js";
import type { SceneWriter } from "../scene/writer.js";
import { messageOf } from "../util/errors.js";
import type { SavedScene } from "./scenes.js";

const Question = v.object({
  pid: v.number(),
  test: v.nullish(v.string()),
  /** The output and traceback of a test or cell that failed. Test runners keep both out of the output. */
  failure: v.nullish(v.string()),
});
type Question = v.InferOutput<typeof Question>;

interface Answer {
  text: string;
  scene: string;
  /** Empty when the answer only points to an earlier fault. */
  summary: string;
}

interface OfferedScene {
  scene: SceneWriter;
  saved: SavedScene;
  answered: boolean;
}

/** The program gives up on an answer after 30 s. */
const REPORT_MS = 25_000;
const FAILURE_LOG = { path: "failure.log", role: "log", share: "data" } as const;

function fullAnswer({ scene, saved: { folder, bytes, report } }: OfferedScene): Answer {
  const [finding] = report.findings;
  const style = { colour: false };
  const text = `${renderTerminal(report, style)}\n${renderSceneFooter({ folder, bytes, finding }, style)}`;
  // A test's report ends up in a log, and a notebook's does not.
  const result = scene.manifest.test ? resultLine(finding, folder) : "";
  const summary = finding?.summary ?? "a scene was saved";
  return { text: text + (result && `\n${result}\n`), scene: folder, summary };
}

function pointerTo({ scene, saved }: OfferedScene, opening: string): Answer {
  const { test, verdict } = scene.manifest;
  const text = `${opening}${test ? `, in ${test}` : ""}: ${verdict?.summary}\nscene saved in ${saved.folder}`;
  return { text, scene: saved.folder, summary: "" };
}

export class ReportServer {
  readonly #server = createServer((socket) => this.#serve(socket));
  readonly #pids = new Map<Socket, number>();
  readonly #entries: OfferedScene[] = [];
  /** Scenes that were begun here, from a failure's text alone. */
  readonly #begun = new Set<SceneWriter>();
  /** Scenes of processes that have been let go, and may ask for a report that is not yet made. */
  readonly #awaited = new Map<SceneWriter, { done: Promise<void>; end: () => void }>();

  constructor(
    private readonly run: Run,
    private readonly explainAgain: (scene: SceneWriter) => Promise<SavedScene>,
    private readonly onFailure: (pid: number) => Promise<void>,
  ) {}

  /** Returns the variables for the program. */
  async open(): Promise<Record<string, string>> {
    const path = join(this.run.workFolder, "reports");
    await once(this.#server.listen(path), "listening");
    return { FAULTSCENE_REPORT_SOCKET: path };
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#pids.keys()) socket.destroy();
    this.#pids.clear();
  }

  expect(scene: SceneWriter): void {
    let end = (): void => {};
    const done = new Promise<void>((resolve) => (end = resolve));
    this.#awaited.set(scene, { done, end });
  }

  /** Keeps a scene for the next question. Returns whether the process that faulted will show it. */
  offer(scene: SceneWriter, saved: SavedScene): boolean {
    this.#entries.push({ scene, saved, answered: false });
    this.#awaited.get(scene)?.end();
    return this.#begun.has(scene) || this.#isListening(scene);
  }

  #isListening({ manifest }: SceneWriter): boolean {
    return [...this.#pids.values()].some((pid) => pid === manifest.process.pid);
  }

  async #serve(socket: Socket): Promise<void> {
    socket.unref().on("error", () => socket.destroy());
    try {
      for await (const line of createInterface({ input: socket })) {
        const question = v.parse(Question, JSON.parse(line));
        this.#pids.set(socket, question.pid);
        const answers = await this.#answer(question).catch((error: unknown) => {
          this.run.tell(`explaining a failure failed: ${messageOf(error)}`);
          return [];
        });
        socket.write(`${JSON.stringify(answers)}\n`);
      }
    } catch {
      // It has gone, or is none of ours.
    }
    this.#pids.delete(socket);
    socket.destroy();
  }

  /** The asker's own, and those of the processes that its test or cell has started. */
  #isFor({ pid, test }: Question, scene: SceneWriter): boolean {
    const isChild = !this.#isListening(scene) && scene.manifest.test === (test ?? undefined);
    return scene.manifest.process.pid === pid || isChild;
  }

  async #answer(question: Question): Promise<Answer[]> {
    const { test, failure } = question;
    if (failure) await this.onFailure(question.pid);
    const awaited = [...this.#awaited].filter(([scene]) => this.#isFor(question, scene));
    await Promise.race([Promise.all(awaited.map(([, { done }]) => done)), sleep(REPORT_MS, undefined, { ref: false })]);
    for (const [scene] of awaited) this.#awaited.delete(scene);
    const entries = this.#entries.filter(({ scene, answered }) => !answered && this.#isFor(question, scene));
    for (const entry of entries) {
      entry.answered = true;
      if (test) entry.scene.update({ test });
      if (failure && entry.scene.write(FAILURE_LOG, failure)) {
        Object.assign(entry.saved, await this.explainAgain(entry.scene));
      }
    }
    if (entries.length > 0 || !failure) return entries.map(fullAnswer);
    const { findingsInLog } = await import("../explain/explain.js");
    const [finding] = await findingsInLog(memorySource(Buffer.from(failure), FAILURE_LOG.path));
    if (!finding) return [];
    const earlier = this.#earlier(question, finding);
    return earlier ? [earlier] : this.#saveFailure(question, failure, finding);
  }

  #earlier({ pid }: Question, { vendor, signature }: Finding): Answer | undefined {
    const fatal = this.#entries.find(
      ({ scene: { manifest } }) =>
        manifest.process.pid === pid &&
        manifest.vendor === vendor &&
        manifest.verdict &&
        DEVICE_FAULTS.has(manifest.verdict.category),
    );
    if (fatal) return pointerTo(fatal, "Until it is restarted, this process gets errors from an earlier fault");
    const same = this.#entries.find(({ scene }) => scene.manifest.verdict?.signature === signature);
    return same && pointerTo(same, "The same error was met before");
  }

  /** Saves a scene for a failure that no probe reports: a failed compile, exhausted memory, another vendor's fault. */
  async #saveFailure({ test }: Question, failure: string, { vendor, kernel, category }: Finding): Promise<Answer[]> {
    const scene = this.run.startScene({ vendor, label: kernel?.name ?? category });
    this.#begun.add(scene);
    scene.update({ test: test ?? undefined });
    scene.write(FAILURE_LOG, failure);
    await this.run.finishScene(scene);
    const entries = this.#entries.filter((entry) => entry.scene === scene);
    for (const entry of entries) entry.answered = true;
    return entries.map(fullAnswer);
  }
}
