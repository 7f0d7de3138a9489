/**
 * Rescues the buffers of every launch that may have faulted, while the process is held. Once it is known which did,
 * only that launch's go into the scene.
 */

import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Launch } from "../../../execution/launches.js";
import type { MemoryMap, Region } from "../../../execution/memory-map.js";
import { pointersOf } from "../../../execution/pointers.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { type AddressRange, endOf } from "../../../util/address-range.js";
import { messageOf } from "../../../util/errors.js";
import { countEach, sumOf } from "../../../util/lists.js";
import { formatBytes, hex, plural } from "../../../util/units.js";
import { choose, type Wanted } from "./budget.js";
import { FREED_SINCE, type Rescuer } from "./rescuer.js";

const LARGEST_POINTER_TABLE = 64 << 10;
const MARGIN = { bytes: 4096, largestBuffer: 1 << 20 };
const MOST_NOTED = 8;
const MOST_BUFFERS = { ofLaunch: 256, inAll: 4096 };

export interface Piece extends AddressRange {
  path: string;
}

interface RescuedBuffer extends Wanted {
  /** The first launch that takes it. */
  launch: Launch;
  pieces: Piece[];
  /** How many bytes after it are worth saving with it. */
  margin: number;
  /** Why some of it could not be read. */
  problem?: string;
}

export class BufferRescue {
  readonly #buffers = new Map<string, RescuedBuffer>();
  readonly #taken = new Map<Launch, Set<RescuedBuffer>>();
  readonly #kept = new Set<RescuedBuffer>();
  #left: number;

  constructor(
    private readonly memory: MemoryMap,
    private readonly rescuer: Rescuer,
    private readonly folder: string,
    budget: number,
  ) {
    this.#left = budget;
  }

  /** Those that the arguments point to, and then those that their small tables do. */
  async rescue(launches: Launch[]): Promise<void> {
    await this.#read(launches.flatMap((launch) => this.#claim(launch, launch.parameters)));
    const tablesOf = (launch: Launch) =>
      this.#buffersOf([launch]).flatMap(({ pieces, bytes }) =>
        pieces
          .filter((piece) => Math.min(piece.bytes, bytes) <= LARGEST_POINTER_TABLE)
          .map(({ path }) => readFileSync(path).subarray(0, bytes)),
      );
    await this.#read(launches.flatMap((launch) => tablesOf(launch).flatMap((table) => this.#claim(launch, table))));
  }

  /** With what is left of the budget, and only whole. Returns how many bytes it read. */
  async rescueSmall(launches: Launch[], largest: number): Promise<number> {
    const before = this.#left;
    for (const buffer of launches.flatMap((launch) => this.#claim(launch, launch.parameters))) {
      if (buffer.bytes <= Math.min(largest, this.#left)) await this.#read([buffer]);
    }
    return before - this.#left;
  }

  /** All the memory that a launch was given, whether or not it was read. */
  rangesOf(launch: Launch): AddressRange[] {
    return this.#buffersOf([launch]);
  }

  piecesOf(launch: Launch): Piece[] {
    return this.#buffersOf([launch]).flatMap(({ pieces }) => pieces);
  }

  /** Moves these launches' buffers into the scene. Of the `suspects`, it also notes what is missing. */
  keep(scene: SceneWriter, suspects: Launch[], others: Launch[], sceneBytes: number): void {
    for (const buffer of this.#buffersOf([...suspects, ...others])) this.#move(scene, buffer);
    // With several suspects, a freed buffer may belong to one that did not fault.
    const buffers = this.#buffersOf(suspects).filter(({ problem }) => suspects.length === 1 || problem !== FREED_SINCE);
    for (const [why, count] of countEach(buffers.flatMap(({ problem }) => problem ?? []))) {
      scene.note(`${plural(count, "buffer")} could not be saved: ${why}.`);
    }
    const savedOf = ({ pieces }: RescuedBuffer) => sumOf(pieces, ({ bytes }) => bytes);
    const cut = buffers.filter((buffer) => !buffer.problem && savedOf(buffer) < buffer.bytes);
    for (const buffer of cut.slice(0, MOST_NOTED)) {
      scene.note(
        `Of the ${formatBytes(buffer.bytes)} at ${hex(buffer.start)}, ${formatBytes(savedOf(buffer))} fitted the scene's ${formatBytes(sceneBytes)}; --max-size raises that.`,
      );
    }
    if (cut.length > MOST_NOTED) scene.note(`${plural(cut.length - MOST_NOTED, "more buffer")} did not fit whole.`);
  }

  /** Adds those of their buffers that are small, in the order of the launches, up to `inAll` bytes. */
  keepSmall(scene: SceneWriter, launches: Launch[], largest: number, inAll: number): void {
    for (const launch of launches) this.#claim(launch, launch.parameters);
    let left = inAll;
    for (const buffer of this.#buffersOf(launches)) {
      if (buffer.bytes <= Math.min(largest, left)) left -= this.#move(scene, buffer);
    }
  }

  /** Returns how many bytes it moved, which is none a second time. */
  #move(scene: SceneWriter, buffer: RescuedBuffer): number {
    if (this.#kept.has(buffer)) return 0;
    this.#kept.add(buffer);
    for (const { start, bytes, path } of buffer.pieces) {
      scene.move(
        { path: `buffers/${hex(start)}-${bytes}.bin`, role: "buffer", share: "data", address: hex(start) },
        path,
      );
    }
    return sumOf(buffer.pieces, ({ bytes }) => bytes);
  }

  #buffersOf(launches: Launch[]): RescuedBuffer[] {
    return [...new Set(launches.flatMap((launch) => [...(this.#taken.get(launch) ?? [])]))];
  }

  /** Gives the launch the buffers that these bytes point to. Returns those that no launch had before. */
  #claim(launch: Launch, bytes: Buffer | undefined): RescuedBuffer[] {
    const taken = this.#taken.get(launch) ?? new Set();
    this.#taken.set(launch, taken);
    const fresh: RescuedBuffer[] = [];
    for (const word of pointersOf({ parameters: bytes })) {
      if (taken.size >= MOST_BUFFERS.ofLaunch || this.#buffers.size >= MOST_BUFFERS.inAll) break;
      const region = this.memory.regionAt(word, launch);
      if (!region || region.buffer.state === "freed" || region.buffer.state === "host") continue;
      const key = `${region.start} ${region.bytes}`;
      const known = this.#buffers.get(key);
      const { start, bytes } = region;
      const buffer = known ?? {
        start,
        bytes,
        pointers: [],
        pieces: [],
        launch,
        margin: this.#marginOf(region, launch),
      };
      buffer.pointers.push(word);
      taken.add(buffer);
      this.#buffers.set(key, buffer);
      if (!known) fresh.push(buffer);
    }
    return fresh;
  }

  /** A kernel that overruns its indices takes the pool's next bytes for more of them, and a replay must find the same. */
  #marginOf(region: Region, launch: Launch): number {
    const mayBeIndices = region.bytes <= MARGIN.largestBuffer && !region.buffer.dtype?.includes("float");
    const segment = mayBeIndices && region.bounds !== "allocation" && this.memory.survivingIn(region, launch).at(-1);
    return segment ? Math.max(0, Math.min(MARGIN.bytes, Number(endOf(segment) - endOf(region)))) : 0;
  }

  async #read(buffers: RescuedBuffer[]): Promise<void> {
    const chosen = choose(buffers, this.#left);
    let spare = this.#left - sumOf(chosen, ({ bytes }) => bytes);
    for (const { buffer, ...own } of chosen) {
      const margin = own.bytes === buffer.bytes && buffer.margin <= spare ? buffer.margin : 0;
      const range = { start: own.start, bytes: own.bytes + margin };
      spare -= margin;
      const path = join(this.folder, `${hex(range.start)}-${range.bytes}-${buffer.bytes}`);
      try {
        await this.rescuer.copy(range, this.memory.survivingIn(range, buffer.launch), path);
        buffer.pieces.push({ ...range, path });
        this.#left -= range.bytes;
      } catch (error) {
        buffer.problem = messageOf(error);
        rmSync(path, { force: true });
      }
    }
  }
}
