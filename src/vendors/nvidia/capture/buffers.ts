/** Saves the buffers of the faulted kernel, within the scene's budget. */

import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Launch } from "../../../execution/launches.js";
import { type LaunchClues, matchLaunches } from "../../../execution/matching.js";
import type { MemoryMap } from "../../../execution/memory-map.js";
import { wordsIn } from "../../../formats/bytes.js";
import type { SceneWriter } from "../../../scene/writer.js";
import { type AddressRange, covers, endOf } from "../../../util/address-range.js";
import { messageOf } from "../../../util/errors.js";
import { sumOf } from "../../../util/lists.js";
import { formatBytes, hex, plural } from "../../../util/units.js";
import { choose, type Wanted } from "./budget.js";
import { FREED_SINCE, type Rescuer } from "./rescuer.js";

/** When the warp has exited, several launches of its kernel may be the one. */
const MOST_CANDIDATES = 8;
/** For candidates past those, only small buffers are saved: they may be indices. */
const LATER = { launches: 256, largestBuffer: 1 << 20 };
/** An assert may check what the launches just before it computed, as in torch.multinomial. */
const EARLIER = { launches: 12, largestBuffer: 16 << 20 };
const LARGEST_POINTER_TABLE = 64 << 10;
const MOST_BUFFERS = 256;
/** For the sources and the machine's inventory, which are saved last. */
const RESERVED_BYTES = 64 << 10;
/** However large the core, buffers may take this share of the size limit, since indices explain most faults. */
const LEAST_SHARE = 1 / 8;

function candidatesFor(kernel: LaunchClues, launches: Launch[]): Launch[] {
  const matches = kernel.symbol ? matchLaunches(launches, kernel) : [];
  return matches.map((launch) => ({ ...launch, parameters: launch.parameters ?? kernel.running?.parameters }));
}

function launchesBefore({ time, stream }: Launch, launches: Launch[]): Launch[] {
  return launches.filter((launch) => launch.stream === stream && launch.time < time).slice(-EARLIER.launches);
}

export class BufferRescue {
  readonly #saved: AddressRange[] = [];
  /** Counts of buffers, by why they were lost. */
  readonly #lost = new Map<string, number>();

  constructor(
    private readonly scene: SceneWriter,
    private readonly memory: MemoryMap,
    private readonly rescuer: Rescuer,
    private readonly budget: number,
  ) {}

  async save(kernels: LaunchClues[], launches: Launch[], asserted: boolean): Promise<void> {
    const candidates = kernels.flatMap((kernel) => candidatesFor(kernel, launches));
    const [first] = candidates;
    if (!first) return this.scene.note("No buffers were saved: the probe did not see this kernel's launch.");
    for (const launch of candidates.slice(0, MOST_CANDIDATES)) {
      const tables = await this.#saveAll(this.#wanted(wordsIn(launch.parameters), launch), launch);
      await this.#saveAll(this.#wanted(tables.flatMap(wordsIn), launch), launch);
    }
    // With several candidates, a freed buffer may belong to one that did not fault.
    if (candidates.length > 1) this.#lost.delete(FREED_SINCE);
    for (const [why, count] of this.#lost) this.scene.note(`${plural(count, "buffer")} could not be saved: ${why}.`);
    await this.#saveSmall(candidates.slice(MOST_CANDIDATES, LATER.launches), LATER.largestBuffer);
    if (asserted) await this.#saveSmall(launchesBefore(first, launches).reverse(), EARLIER.largestBuffer);
  }

  async #saveSmall(launches: Launch[], largest: number): Promise<void> {
    for (const launch of launches) {
      for (const buffer of this.#saved.length < MOST_BUFFERS ? this.#wanted(wordsIn(launch.parameters), launch) : []) {
        if (buffer.bytes <= Math.min(largest, this.#left())) await this.#saveOne(buffer, launch);
      }
    }
  }

  #left(): number {
    const taken = sumOf(this.#saved, ({ bytes }) => bytes);
    return Math.max(this.budget - this.scene.bytes - RESERVED_BYTES, this.budget * LEAST_SHARE - taken);
  }

  #wanted(words: bigint[], launch: Launch): Wanted[] {
    const found: Wanted[] = [];
    for (const word of new Set(words)) {
      const region = word > 0xffffffffn && found.length < MOST_BUFFERS ? this.memory.regionAt(word, launch) : undefined;
      if (!region || region.buffer.state === "freed" || region.buffer.state === "host") continue;
      const isSaved = (range: AddressRange): boolean =>
        range.start === word || (covers(range, region.start) && covers(range, endOf(region) - 1n));
      if (this.#saved.some(isSaved)) continue;
      const known = found.find(({ start, bytes }) => start === region.start && bytes === region.bytes);
      if (known) known.pointers.push(word);
      else found.push({ start: region.start, bytes: region.bytes, pointers: [word] });
    }
    return found;
  }

  /** Returns the contents of the small ones, which may be tables of further pointers. */
  async #saveAll(wanted: Wanted[], launch: Launch): Promise<Buffer[]> {
    const { pieces, cut } = choose(wanted, this.#left());
    const tables: Buffer[] = [];
    for (const piece of pieces) {
      const path = await this.#saveOne(piece, launch);
      if (path && piece.bytes <= LARGEST_POINTER_TABLE) tables.push(readFileSync(path));
    }
    for (const buffer of cut) {
      const kept = sumOf(this.#saved, ({ start, bytes }) => (covers(buffer, start) ? bytes : 0));
      this.scene.note(
        `Of the ${formatBytes(buffer.bytes)} at ${hex(buffer.start)}, ${formatBytes(kept)} fitted the scene's ${formatBytes(this.budget)}; --max-size raises that.`,
      );
    }
    return tables;
  }

  async #saveOne(range: AddressRange, launch: Launch): Promise<string | undefined> {
    const draft = join(this.scene.folder, ".buffer");
    const file = {
      path: `buffers/${hex(range.start)}-${range.bytes}.bin`,
      role: "buffer",
      share: "data",
      address: hex(range.start),
    } as const;
    try {
      await this.rescuer.copy(range, this.memory.survivingIn(range, launch), draft);
      if (!this.scene.move(file, draft)) return undefined;
      this.#saved.push(range);
      return join(this.scene.folder, file.path);
    } catch (error) {
      this.#lost.set(messageOf(error), (this.#lost.get(messageOf(error)) ?? 0) + 1);
      return undefined;
    } finally {
      rmSync(draft, { force: true });
    }
  }
}
