/** Saves a scene for a process that crashes on the host, unless that is only how another fault ends. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Ending, Run } from "../../../platform/capture.js";
import type { Census } from "../census.js";
import type { CrashMessage } from "../messages.js";
import { type NativeFrame, STACKS_FILE, stacksText } from "../stacks/file.js";
import { processAt, procText, variablesOf } from "../stacks/proc.js";
import { bareThread, WatchedProcess } from "../stacks/watched.js";
import { readCrash } from "./read.js";

/** A compiler's crash has a capture of its own, with a reproducer. */
const COMPILER = /^lib(?:triton|LLVM|MLIR|nvrtc|nvJitLink|nvptxcompiler|amd_comgr|clang)/;
/** These abort for a fault of the device. */
const DEVICE_RUNTIME = /^lib(?:cuda\.|cudadebugger|hsa-runtime|amdhip64|rocm-debug-agent|faultscene-cuda)/;
/** The relay must have passed on the process's last words. */
const OUTPUT_MS = 30;
const DEATH = { checks: 100, everyMs: 50 };

export class Crashes {
  readonly #taking = new Set<Promise<void>>();
  /** Those whose own handlers ran next. Such a process may have recovered, and then ended well. */
  readonly #doubtful: (() => Promise<void>)[] = [];

  constructor(
    private readonly run: Run,
    private readonly census: Census,
    /** Takes the stacks of the whole job. */
    private readonly onTimeout: () => Promise<void>,
  ) {}

  take(message: CrashMessage, release: () => void): Promise<void> {
    const taking = this.#take(message, release).finally(() => this.#taking.delete(taking));
    this.#taking.add(taking);
    return taking;
  }

  async finish({ exit }: Ending): Promise<void> {
    await Promise.allSettled(this.#taking);
    if (exit.code !== 0) for (const save of this.#doubtful) await save();
  }

  async #take(message: CrashMessage, release: () => void): Promise<void> {
    const { run, census } = this;
    const { pid, signal, hasHandler } = message;
    const task = census.tree.find(pid);
    // Libraries often crash as a job is torn down under them.
    if (!task || run.hasSceneOf(pid) || run.isStopping()) return;
    if (signal === "SIGABRT") {
      await sleep(OUTPUT_MS);
      const logged = (await run.findingsInOutput()).filter(({ category }) => category !== "host");
      if (logged[0]?.category === "hang" && census.joined.has(pid)) return this.onTimeout();
      if (logged.length > 0) return;
    }
    const watched = new WatchedProcess(pid, task.started, census.symbols);
    const stacks = { ...watched.look(task), member: census.joined.get(pid)?.member };
    const { crash, name } = readCrash(message);
    const env = { ...run.env, ...variablesOf(pid) };
    const time = new Date().toISOString();
    release();

    const native = name(census.symbols);
    if (isAnothersFault(signal, native) || (hasHandler && !(await this.#dies(pid, task.started)))) return;
    const thread = stacks.threads.find(({ id }) => id === crash.thread) ?? bareThread({ ...task, id: crash.thread });
    stacks.threads = [{ ...thread, native }, ...stacks.threads.filter((other) => other !== thread)];
    const save = async (): Promise<void> => {
      const { rank, size = 0 } = stacks.member ?? census.joined.get(task.parent)?.member ?? {};
      const scene = run.startScene({
        vendor: "none",
        label: "crash",
        env,
        process: { pid, ...(size > 1 && { rank }) },
      });
      scene.write(STACKS_FILE, stacksText({ trigger: "crash", time, processes: [stacks], crash }));
      await run.finishScene(scene);
    };
    if (hasHandler) this.#doubtful.push(save);
    else await save();
  }

  async #dies(pid: number, started: string): Promise<boolean> {
    for (let check = 0; check < DEATH.checks; check++) {
      if (processAt(pid)?.started !== started || /CoreDumping:\s+1/.test(procText(`${pid}/status`))) return true;
      await sleep(DEATH.everyMs);
    }
    return false;
  }
}

function isAnothersFault(signal: string, native: NativeFrame[]): boolean {
  const libraries = native.map(({ library = "" }) => library);
  if (libraries.some((library) => COMPILER.test(library))) return true;
  if (signal !== "SIGABRT") return false;
  // With a handler in between, a signal from another process also looks like the process's own.
  const isOwn = native.length === 0 || native.some((frame) => /abort|raise|kill/.test(frame.function ?? ""));
  return !isOwn || DEVICE_RUNTIME.test(libraries.find((library) => !/^lib(?:c|pthread)[.-]/.test(library)) ?? "");
}
