/**
 * Which arrays of CuPy, Numba and JAX a launch was given. Their pools keep no trace, and an array that is there at the
 * fault may have taken the place of a temporary that the kernel saw.
 */
import { covers } from "../util/address-range.js";
import { type GivenTensor, givenAs } from "./given-tensors.js";
import type { Launch } from "./launches.js";
import { agreed } from "./matching.js";
import { pointersOf } from "./pointers.js";
import type { LiveTensor } from "./python-file.js";
import { extentOf } from "./tensor-owners.js";

/** Whether a statement reads that name. What it assigns to may be the launch's own result, or a later one's. */
function mentions(statement: string, name: string): boolean {
  const read = statement.replace(/^[^=(]*=(?!=)/, "");
  return read
    .split(name)
    .some((before, at, all) => at + 1 < all.length && !/[\w.]$/.test(before) && !/^\w/.test(all[at + 1] ?? ""));
}

/**
 * `touched` are the addresses that later work was given. An array stands if the program holds it by a name, and either the launching statement has that name, or nothing that
 * was enqueued later touches its memory, as the work that fills a new array would.
 */
export function arraysOf(launch: Launch, arrays: LiveTensor[], statement: string, touched: bigint[]): GivenTensor[] {
  const ranges = arrays
    .filter(({ name }) => name)
    .map((array) => ({ array, start: BigInt(array.address), bytes: extentOf(array) }));
  return pointersOf(launch).flatMap((pointer) => {
    const named = ranges.filter((range) => covers(range, pointer));
    const written = named.filter(({ array }) => mentions(statement, array.name ?? ""));
    const untouched = named.filter((range) => !range.array.view && !touched.some((each) => covers(range, each)));
    const exact = written.filter(({ start }) => start === pointer);
    const chosen = [exact, written, untouched].find((each) => each.length > 0) ?? [];
    return agreed(chosen, ({ array }) => givenAs(array)) ?? [];
  });
}
