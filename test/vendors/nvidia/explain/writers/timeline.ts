/** Writes the scene of work that no GPU has run, and asks who wrote an element that its last `lookUp` read. */
import { readFileSync } from "node:fs";
import { openRecord } from "../../../../../src/execution/record.js";
import { resolveLaunch } from "../../../../../src/execution/resolved-launch.js";
import { FIND_THE_WRITER } from "../../../../../src/model/advice.js";
import { decided } from "../../../../../src/model/cause.js";
import { newFinding } from "../../../../../src/model/finding.js";
import { openScene } from "../../../../../src/scene/open.js";
import { SceneWriter } from "../../../../../src/scene/writer.js";
import { hex } from "../../../../../src/util/units.js";
import { withWriters } from "../../../../../src/vendors/nvidia/explain/writers/writers.js";
import { worded } from "../../../../../src/wording/causes.js";
import { scratch } from "../../../../support/cli.js";
import { packed } from "../../../../support/execution.js";

export const [MAIN, SIDE] = ["0x1", "0x5"];
const [FIRST_BUFFER, ALIGNMENT] = [0x7f00_0000_0000n, 512];
/** The scene has the code of this module alone. */
const KEPT_MODULE = 1;

export class Timeline {
  stream = MAIN;
  since = "0";
  reader = "lookUp";
  /** What PyTorch's side would have listed. */
  python?: object;
  #now = 0;
  #next = FIRST_BUFFER;
  readonly #saved = new Map<bigint, Int32Array>();
  readonly #lists = { allocations: [], launches: [], transfers: [], waits: [], frames: [] } as Record<string, object[]>;
  readonly #kernels: Record<number, object> = {};

  constructor(
    private readonly cubin: string,
    private readonly sm = 90,
  ) {}

  get now(): string {
    this.#now += 100_000;
    return String(this.#now);
  }

  /** `content` is what the fault left there. A number is the size of a buffer that was not saved. */
  buffer(content: number[] | number, kind = "device", address = this.#next): bigint {
    const bytes = typeof content === "number" ? content : 4 * content.length;
    this.#next = address + BigInt(Math.ceil(bytes / ALIGNMENT) * ALIGNMENT);
    if (typeof content !== "number") this.#saved.set(address, Int32Array.from(content));
    const allocated = this.now;
    for (const old of this.#lists.allocations) if (old.address === hex(address)) old.freed = allocated;
    this.#lists.allocations.push({ kind, address: hex(address), bytes, device: 0, context: "0x9", allocated });
    return address;
  }

  /** Each is made from a line of its own, counted from 1. */
  #entry() {
    const line = this.#lists.frames.push({ file: "job.py", line: this.#lists.frames.length + 1 });
    return { time: this.now, stream: this.stream, context: "0x9", stack: [line - 1] };
  }

  launch(symbol: string, blocks: number, values: (bigint | number)[], { hasCode = true, threads = 32 } = {}): void {
    const { parameters, layout } = packed(...values);
    const kernel = this.#lists.launches.length;
    this.#kernels[kernel] = { handle: "0x1", symbol, layout, module: { id: hasCode ? KEPT_MODULE : 2, variables: [] } };
    const sizes = { grid: [blocks, 1, 1], block: [threads, 1, 1], shared: 0 };
    const fields = { kernel, device: 0, finished: symbol !== this.reader, parameters: parameters?.toString("hex") };
    this.#lists.launches.push({ ...this.#entry(), ...sizes, ...fields });
  }

  transfer(to: bigint, bytes: number, fields: object): void {
    this.#lists.transfers.push({ ...this.#entry(), kind: "copy", to: hex(to), bytes, ...fields });
  }

  upload(to: bigint, values: number[], from = 0x1000n): void {
    const content = Buffer.from(Int32Array.from(values).buffer).toString("hex");
    this.transfer(to, 4 * values.length, { from: hex(from), fromHost: true, content });
  }

  wait(waiter: string | undefined, on: string): void {
    this.#lists.waits.push({ upTo: this.now, time: this.now, waiter, on });
  }

  read(ids: bigint): void {
    this.launch(this.reader, 1, [0n, ids, 0n]);
  }

  /** `ids[index]` was bad. */
  ask(ids: bigint, index: number, isGuarded = false) {
    const { allocations, launches, frames, transfers, waits } = this.#lists;
    const writer = new SceneWriter(scratch(), { vendor: "nvidia", level: "norm", command: [], process: {} });
    const probe = {
      trigger: "error",
      launches,
      graphs: {},
      kernels: this.#kernels,
      frames,
      allocations,
      hostMemory: [],
    };
    const history = { sm: [this.sm], since: this.since, waitsSince: "0", transfers, waits, nonBlocking: [SIDE] };
    writer.write({ path: "probe.json", role: "probe", share: "data" }, JSON.stringify(probe));
    writer.write({ path: "history.json", role: "history", share: "data" }, JSON.stringify(history));
    writer.write({ path: `modules/${KEPT_MODULE}.bin`, role: "earlier-code", share: "code" }, readFileSync(this.cubin));
    if (this.python) writer.write({ path: "python.json", role: "python", share: "data" }, JSON.stringify(this.python));
    for (const [start, content] of this.#saved)
      writer.write(
        { path: hex(start), role: "buffer", share: "data", address: hex(start) },
        Buffer.from(content.buffer),
      );
    const scene = openScene(writer.folder);
    const record = { ...openRecord(scene)!, guard: isGuarded ? {} : undefined };
    const inputs = { scene, record, logFindings: [], frameworks: [], notes: [] };
    const location = { address: hex(ids + BigInt(4 * index)), dtype: "int32" };
    const element = { name: "ids", index: [index], value: String(this.#saved.get(ids)?.[index]), location };
    const finding = newFinding({
      ...{ category: "memory-fault", vendor: "nvidia", summary: "", signature: "" },
      causes: [decided({ kind: "bad-index", element })],
      advice: [FIND_THE_WRITER.index],
    });
    const { cause, advice } = worded(
      withWriters(inputs, { finding, launch: resolveLaunch(inputs, { symbol: this.reader }) }),
    );
    const steps = (cause?.trail ?? []).map(({ text, from }) => `${from?.line ?? "-"}: ${text}`);
    return { writer: cause?.writer?.name, steps, advice: advice.join(" ") };
  }
}
