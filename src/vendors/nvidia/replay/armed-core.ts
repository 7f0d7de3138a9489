/** The core that the driver may write of the replay's own process, which lives on since it has `skip_abort`. */
import { closeSync, constants, existsSync, openSync, readFileSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileSource } from "../../../formats/bytes.js";
import { Elf } from "../../../formats/elf/elf.js";

const POLL_MS = 10;
const START_MS = 5000;
const END_MS = 60_000;
/** The driver may miss a short write to its pipe. */
const REQUEST = Buffer.alloc(4096);

/** The driver loads this library as it begins a dump, and opens the core only once it has read every warp. */
const hasDebuggerLibrary = (): boolean => readFileSync("/proc/self/maps", "latin1").includes("libcudadebugger");

export class ArmedCore {
  readonly #hadLibrary = hasDebuggerLibrary();

  /** Call it before the launch. */
  static find(): ArmedCore | undefined {
    const { CUDA_COREDUMP_FILE: file, CUDA_COREDUMP_PIPE: pipe } = process.env;
    return file ? new ArmedCore(file, pipe) : undefined;
  }

  private constructor(
    private readonly file: string,
    private readonly pipe: string | undefined,
  ) {}

  /** When a kernel's last store faults, a wait for it succeeds, and the driver starts its dump only later. */
  async wait(status: number | undefined, startMs = START_MS): Promise<void> {
    const isAsked = status === undefined && this.pipe !== undefined;
    const patience = status || isAsked || this.#hadLibrary ? START_MS : startMs;
    const started = performance.now();
    while (!this.#hasBegun()) {
      if (performance.now() - started > patience) return;
      if (isAsked) this.#ask();
      await sleep(POLL_MS);
    }
    while (!this.#isWritten() && performance.now() - started < END_MS) await sleep(POLL_MS);
  }

  #hasBegun(): boolean {
    return existsSync(this.file) || (!this.#hadLibrary && hasDebuggerLibrary());
  }

  #ask(): void {
    try {
      const pipe = openSync(this.pipe ?? "", constants.O_WRONLY | constants.O_NONBLOCK);
      try {
        for (let sent = 0; sent < 16; sent++) writeSync(pipe, REQUEST);
      } finally {
        closeSync(pipe);
      }
    } catch {
      // The pipe is full, or not there yet.
    }
  }

  /** The table of sections is written last. */
  #isWritten(): boolean {
    try {
      return !new Elf(fileSource(this.file)).cutShort;
    } catch {
      return false;
    }
  }
}
