/** The capture's end of the connection to a process that the probe holds. probe/cuda/serve.h lists the requests. */
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import * as v from "valibot";
import { HistoryRecord } from "../../../execution/history-file.js";
import { ProbeRecord } from "../../../execution/probe-file.js";
import { Count } from "../../../model/common.js";
import { within } from "./deadline.js";

/** The probe's first message. The fields beyond its state never reach a scene whole. */
const HeldRecord = v.object({
  ...ProbeRecord.entries,
  pid: Count,
  core: v.optional(v.string()),
  environment: v.array(v.string()),
  /** UUIDs in hex, by the process's own numbers. */
  devices: v.array(v.string()),
  python: v.boolean(),
  history: v.optional(HistoryRecord),
  /** The kernel driver has let the probe read device memory. */
  readsDevice: v.optional(v.boolean()),
});
export type HeldRecord = v.InferOutput<typeof HeldRecord>;

export interface ProbeAnswer {
  done?: boolean;
  handle?: string;
  /** A `CUresult`, or a negated errno. */
  error?: number;
}

const ANSWER_MS = 5000;
/** The probe lets its process go after 15 s of silence. */
const PING_MS = 3000;

export class HeldProcess {
  readonly #lines: AsyncIterator<string>;
  readonly #pings = setInterval(() => this.ask("ping").catch(() => {}), PING_MS).unref();
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly socket: Socket) {
    this.#lines = createInterface({ input: socket.on("error", () => socket.destroy()) })[Symbol.asyncIterator]();
  }

  async record(): Promise<HeldRecord> {
    return v.parse(HeldRecord, await this.#inTurn(() => this.#receive()));
  }

  /** Once one answer is missed every later request fails, since the answers would be out of step. */
  ask(...words: (string | number)[]): Promise<ProbeAnswer> {
    return this.#inTurn(() => {
      this.socket.write(`${words.join(" ")}\n`);
      return this.#receive() as Promise<ProbeAnswer>;
    });
  }

  release(): void {
    clearInterval(this.#pings);
    this.socket.destroy();
  }

  #inTurn<T>(step: () => Promise<T>): Promise<T> {
    const turn = this.#last.then(step);
    this.#last = turn;
    return turn;
  }

  async #receive(): Promise<unknown> {
    const { done, value } = await within(ANSWER_MS, "the faulted process", this.#lines.next());
    if (done) throw new Error("the faulted process ended first");
    return JSON.parse(value);
  }
}
