/** Decides which tensor of one side goes with which of the other. */
import type { StoredTensor } from "../formats/tensor/tensor.js";
import { sole } from "../util/lists.js";

export interface Matching {
  pairs: [StoredTensor, StoredTensor][];
  /** How names that are not equal were matched. */
  note?: string;
}

/** Which file of a checkpoint holds a tensor is an accident of saving it. */
const CHECKPOINT_FILE = /(?<=^|\/)(?:(?:\w+_)?model|[^/]*-\d+-of-\d+)\//;
/** What DistributedDataParallel, torch.compile, FSDP and activation checkpointing add to a name. */
const WRAPPER = /(?<=^|[./])(?:module|_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\./g;
/** `np.savez` numbers unnamed arrays, as a tuple does. */
const UNNAMED_ARRAY = /(?<=^|\/)arr_(?=\d+$)/;

const bareName = (name: string) => name.replace(CHECKPOINT_FILE, "").replace(WRAPPER, "").replace(UNNAMED_ARRAY, "");

type Named = Map<string, StoredTensor>;

/** A name that two tensors would share matches nothing. */
function byName(tensors: StoredTensor[], rename: (name: string) => string): Named {
  const named: Named = new Map();
  const shared = new Set<string>();
  for (const tensor of tensors) {
    const name = rename(tensor.name);
    if (named.has(name)) shared.add(name);
    named.set(name, tensor);
  }
  for (const name of shared) named.delete(name);
  return named;
}

function pairsOf(left: Named, right: Named): Matching["pairs"] {
  return [...left].flatMap(([name, tensor]): Matching["pairs"] => {
    const other = right.get(name);
    return other ? [[tensor, other]] : [];
  });
}

/** `outer` without the prefix, such as `state_dict.`, under which it holds most of `inner`. A tie is no answer. */
function unwrapped(outer: Named, inner: Named): Named {
  const counts = new Map<string, number>();
  for (const name of outer.keys()) {
    for (const { index } of name.matchAll(/[./]/g)) {
      const prefix = name.slice(0, index + 1);
      if (inner.has(name.slice(index + 1))) counts.set(prefix, (counts.get(prefix) ?? 0) + 1);
    }
  }
  const [[prefix, count] = ["", 0], second] = [...counts].sort(([, a], [, b]) => b - a);
  if (count === second?.[1] || count <= inner.size / 2) return new Map();
  const under = [...outer].filter(([name]) => name.startsWith(prefix));
  return new Map(under.map(([name, tensor]) => [name.slice(prefix.length), tensor]));
}

/** By name; or, where that pairs more of them, by name without what saving wraps around it. */
export function matchTensors(left: StoredTensor[], right: StoredTensor[]): Matching {
  const [loneLeft, loneRight] = [left, right].map(sole);
  if (loneLeft && loneRight) return { pairs: [[loneLeft, loneRight]] };
  const exact = pairsOf(byName(left, String), byName(right, String));
  if (exact.length === Math.min(left.length, right.length)) return { pairs: exact };
  const [a, b] = [byName(left, bareName), byName(right, bareName)];
  const ways = [exact, pairsOf(a, b), pairsOf(unwrapped(a, b), b), pairsOf(a, unwrapped(b, a))];
  const pairs = ways.reduce((best, way) => (way.length > best.length ? way : best));
  const unequal = pairs.find(([one, other]) => one.name !== other.name);
  const note = unequal && `Names were matched by their ends, as \`${unequal[0].name}\` with \`${unequal[1].name}\`.`;
  return { pairs, note };
}
