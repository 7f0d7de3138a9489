/** The buffers that `--guard` gave out. Its allocator keeps the same kind of trace as PyTorch's. */
import { type AddressRange, covers, rangeOf } from "../util/address-range.js";
import type { Guard } from "./probe-file.js";
import type { PythonInventory } from "./python-file.js";
import { TorchMemory } from "./tensor-owners.js";

export class GuardedMemory extends TorchMemory {
  readonly #reserved: AddressRange[];

  constructor(
    private readonly guard: Guard,
    python: PythonInventory,
  ) {
    super({ ...python, allocator: guard.allocator });
    this.#reserved = guard.reserved.map(rangeOf);
  }

  serves(address: bigint): boolean {
    return this.#reserved.some((range) => covers(range, address));
  }

  /** The buffer that lay there last, if it was freed before that time. */
  freedAt(address: bigint, time: bigint): AddressRange | undefined {
    const last = this.guard.allocator.events.findLast(
      (event) => BigInt(event.time) <= time && covers(rangeOf(event), address),
    );
    return last?.freed ? rangeOf(last) : undefined;
  }
}
