/**
 * Saves what tells who wrote a bad element. Which element that is only `explain` will find, so this takes the latest
 * work on each of the launch's buffers, and on the buffers of that work: its code and its small inputs.
 */
import { join } from "node:path";
import { History, type Operation, storageAt, touches } from "../../../execution/history.js";
import type { HistoryRecord } from "../../../execution/history-file.js";
import type { Launch } from "../../../execution/launches.js";
import type { MemoryMap, Region } from "../../../execution/memory-map.js";
import { pointersOf } from "../../../execution/pointers.js";
import type { ProbeRecord } from "../../../execution/probe-file.js";
import { HISTORY_ROLE } from "../../../execution/record.js";
import type { SceneWriter } from "../../../scene/writer.js";
import type { AddressRange } from "../../../util/address-range.js";
import { uniqueBy } from "../../../util/lists.js";
import type { BufferRescue } from "./buffers.js";
import { keepCode } from "./earlier-code.js";
import type { HeldProcess, HeldRecord } from "./held.js";

const MOST = { suspects: 48, buffers: 24, ofBuffer: 8, held: 192, kept: 48, neighbours: 1024, modules: 64 };
const BYTES = {
  input: 1 << 20,
  inputs: 2 << 20,
  heldInputs: 16 << 20,
  code: 3 << 20,
  neighboursModule: 512 << 10,
  launches: 2 << 20,
  smallScene: 17 << 19,
};
/** Small buffers share segments of this size, in PyTorch's pool and in the driver's. */
const NEIGHBOURHOOD = 2n << 20n;
/** The process is held meanwhile. What is likeliest to matter comes first. */
const HOLD_MS = 400;

/** The probe's history, with as many of the launches that `state` leaves out as fit. */
function historyOf({ history, launches }: HeldRecord, state: ProbeRecord): HistoryRecord | undefined {
  if (!history) return undefined;
  const end = launches.length - state.launches.length;
  let [first, left] = [end, BYTES.launches];
  for (; first > 0 && left > 0; first--) left -= JSON.stringify(launches[first - 1]).length;
  const cut = BigInt(first > 0 ? (launches[first]?.time ?? 0) : 0);
  const since = cut > BigInt(history.since) ? String(cut) : history.since;
  const isKept = ({ time }: { time: string }) => BigInt(time) >= BigInt(since);
  return {
    ...{ ...history, since, launches: launches.slice(first, end) },
    transfers: history.transfers.filter(isKept),
    waits: history.waits.filter(isKept),
  };
}

const kindOf = ({ symbol, module, parameters }: Operation): string =>
  `${module?.id} ${symbol} ${parameters?.toString("latin1")}`;

export class WriterRescue {
  readonly #record?: HistoryRecord;
  readonly #history?: History;
  readonly #modules = new Map<number, string>();

  constructor(
    record: HeldRecord,
    state: ProbeRecord,
    private readonly memory: MemoryMap,
    private readonly buffers: BufferRescue,
  ) {
    this.#record = record.trigger === "hang" ? undefined : historyOf(record, state);
    this.#history = this.#record && new History(state, this.#record);
  }

  async rescue(held: HeldProcess, suspects: Launch[], folder: string): Promise<void> {
    const deadline = performance.now() + HOLD_MS;
    const { likely, neighbours } = this.#candidates(
      suspects.slice(0, MOST.suspects),
      MOST.held,
      deadline - HOLD_MS / 2,
    );
    const asked = new Set<number>();
    let left = BYTES.heldInputs;
    for (const [at, operation] of [...likely, ...neighbours].entries()) {
      const id = operation.module?.id;
      if (id !== undefined && !asked.has(id) && asked.add(id).size <= MOST.modules) {
        const file = join(folder, `earlier-${id}`);
        if (!(await held.ask("module", id, file)).error) this.#modules.set(id, file);
      }
      if (at < likely.length) left -= await this.buffers.rescueSmall([operation], Math.min(BYTES.input, left));
      if (performance.now() > deadline) break;
    }
  }

  /** Once it is known which launches may have faulted. */
  keep(scene: SceneWriter, faulted: Launch[], sceneBytes: number): void {
    if (!this.#record) return;
    const text = JSON.stringify(this.#record);
    if (scene.bytes + text.length > sceneBytes) return;
    scene.write({ path: "history.json", role: HISTORY_ROLE, share: "data" }, text);
    const { likely, neighbours } = this.#candidates(faulted.slice(0, MOST.suspects), MOST.kept);
    // A scene that is small enough to attach to a message stays so, but for a few kernels and indices.
    const limit = scene.bytes < BYTES.smallScene ? BYTES.smallScene : Infinity;
    const roomFor = (wanted: number) =>
      Math.min(wanted, Math.max(limit - scene.bytes, wanted / 8), sceneBytes - scene.bytes);
    let left = roomFor(BYTES.code);
    for (const operation of uniqueBy([...likely, ...neighbours], ({ module }) => module?.id)) {
      const [id = 0, sm] = [operation.module?.id, this.#history?.smOf(operation)];
      const room = likely.includes(operation) ? left : Math.min(left, BYTES.neighboursModule);
      left -= keepCode(scene, { id, file: this.#modules.get(id), sm }, room);
    }
    this.buffers.keepSmall(scene, likely, BYTES.input, roomFor(BYTES.inputs));
  }

  #regionsOf(operation: Operation): Region[] {
    const regions = pointersOf(operation).flatMap((pointer) => storageAt(this.memory, pointer, operation) ?? []);
    // The small ones hold the indices.
    return regions.filter(({ buffer }) => buffer.state === undefined).sort((a, b) => a.bytes - b.bytes);
  }

  /** Nearest first. A neighbour was only given memory close by, which it may have overrun. */
  #candidates(launches: Launch[], most: number, deadline = Infinity): { likely: Operation[]; neighbours: Operation[] } {
    const history = this.#history;
    const readers = launches.flatMap((launch) => history?.find(launch) ?? []);
    const [first, last] = [readers[0], readers.at(-1)];
    if (!history || !first || !last) return { likely: [], neighbours: [] };
    const [earlier, later] = [history.before(last).operations, history.laterElsewhere(first)];
    const likely = new Set<Operation>();
    const pending = readers.map((operation) => ({ operation, distance: 0 }));
    const visited = new Set<Operation>();
    while (visited.size < readers.length + most && performance.now() < deadline) {
      const next = pending.sort((a, b) => a.distance - b.distance).shift();
      if (!next) break;
      const { operation, distance } = next;
      if (distance > 0) likely.add(operation);
      if (visited.has(operation)) continue;
      visited.add(operation);
      const before = earlier.slice(earlier.indexOf(operation) + 1);
      for (const region of this.#regionsOf(operation).slice(0, MOST.buffers)) {
        for (const touching of [latestOn(region, distance === 0 ? later : []), latestOn(region, before)]) {
          pending.push(...touching.map((each, rank) => ({ operation: each, distance: distance + 1 + rank })));
        }
      }
    }
    const starts = readers.flatMap((reader) => this.#regionsOf(reader)).map(({ start }) => start / NEIGHBOURHOOD);
    const segments = new Set(starts.flatMap((start) => [start - 1n, start]));
    const isNear = (operation: Operation) => pointersOf(operation).some((at) => segments.has(at / NEIGHBOURHOOD));
    return { likely: [...likely], neighbours: earlier.slice(0, MOST.neighbours).filter(isNear) };
  }
}

/** The first few that touch a range, of those that differ. */
function latestOn(range: AddressRange, operations: Operation[]): Operation[] {
  const found = new Map<string, Operation>();
  for (const operation of operations) {
    if (found.size >= MOST.ofBuffer) break;
    if (touches(operation, range) && !found.has(kindOf(operation))) found.set(kindOf(operation), operation);
  }
  return [...found.values()];
}
