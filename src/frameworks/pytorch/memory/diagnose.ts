/** Tells a leak from fragmentation, from a neighbour and from a model that is too large, and advises for that one. */
import { type Cause, type Claim, decided } from "../../../model/cause.js";
import { heldBy, type Memory } from "../../../model/memory.js";
import { sumOf } from "../../../util/lists.js";
import type { DeviceRecord, Holder } from "./record.js";

export interface Diagnosis {
  cause: Cause;
  advice: string;
}

/** A context and libraries' buffers never come to this much of a device. */
const CROWDED_SHARE = 0.25;
/** Every pool has some pieces left over. */
const FRAGMENTED_SHARE = 0.15;
const LEAKED_SHARE = 0.4;
const LEAST_REPEATS = 4;
/** More than a model has layers, each with its tensor. */
const MANY_TENSORS = 256;

/** What the pool can have: its cap, or else what it has and what is free. */
function roomOf({ limit = Number.POSITIVE_INFINITY, live = 0, cached = 0, free = 0 }: Memory): number {
  return Math.min(limit, live + cached + free);
}

/** Its newest block is no older than the pace of those before it would have it. */
function wasGrowing({ ages = [] }: Holder): boolean {
  const gaps = ages.slice(1).map((age, at) => age - (ages[at] ?? 0));
  return ages.length >= LEAST_REPEATS && (ages[0] ?? 0) <= 2 * Math.max(...gaps);
}

function leak({ holders }: DeviceRecord, { live = 0, cached = 0 }: Memory): Diagnosis | undefined {
  const holder = holders.find(({ kind }) => kind === "container" || kind === "tensor");
  if (!holder || heldBy(holder) < LEAKED_SHARE * (live + cached)) return undefined;
  const { name, tensors, passes, savedBytes, bytes, addedAt, wasLooping, hasGraph } = holder;
  const keepsGraphs = savedBytes > bytes && passes >= LEAST_REPEATS;
  // A forward pass fills lists too, layer by layer.
  if ((tensors < LEAST_REPEATS && !keepsGraphs) || addedAt?.function === "forward") return undefined;
  const isProven = wasLooping || (wasGrowing(holder) && (addedAt !== undefined || tensors >= MANY_TENSORS));
  if (!isProven && !wasGrowing(holder)) return undefined;
  const count = keepsGraphs ? passes : tensors;
  const claim: Claim = {
    kind: "leak",
    buffer: { name },
    bytes: heldBy(holder),
    count,
    ...(keepsGraphs && { keepsGraphs }),
  };
  const advice = keepsGraphs
    ? `If no backward pass is to follow, run the loop under \`torch.no_grad()\`, or give \`${name}\` only \`.item()\` or \`.detach()\` of each result. Otherwise call \`backward\` more often.`
    : `Keep less in \`${name}\`: a number from \`.item()\`, a copy on the host from \`${hasGraph ? ".detach()" : ""}.cpu()\`, or only the last few.`;
  return { cause: decided(claim, !isProven && "partial-proof"), advice };
}

function largeRequest(_: DeviceRecord, { requested = 0, total = 0, limit = total }: Memory): Diagnosis | undefined {
  if (limit === 0 || requested <= limit) return undefined;
  const cause = decided({ kind: "large-request", bytes: requested, available: limit });
  return { cause, advice: "Check the shapes on this line, as for an unintended broadcast, or work in chunks." };
}

function crowding(_: DeviceRecord, memory: Memory): Diagnosis | undefined {
  const { requested = 0, total = 0, limit = total, live = 0, cached = 0, otherProcesses = 0, elsewhere } = memory;
  // The cap would have refused it on an empty device too.
  if (live + cached + requested > limit) return undefined;
  const bytes = Math.max(otherProcesses, memory.outsidePool ?? elsewhere ?? 0);
  if (bytes < CROWDED_SHARE * total || bytes + (memory.free ?? 0) < requested) return undefined;
  const others =
    "End the other processes on this device, or choose a free one; check that the ranks are not all on one.";
  const libraries = "look for another allocator in this process, such as JAX's, TensorFlow's, CuPy's or NCCL's.";
  if (bytes === otherProcesses) {
    return { cause: decided({ kind: "crowded-device", bytes, available: total }), advice: others };
  }
  const mayBeOthers = elsewhere !== undefined;
  const cause = decided({ kind: "outside-pool", bytes, available: total, ...(mayBeOthers && { mayBeOthers }) });
  return { cause, advice: mayBeOthers ? `${others} If there is none, ${libraries}` : `To free it, ${libraries}` };
}

/** The allocator has by then released every segment that was wholly free, and found no piece that fits. */
function fragmentation({ pool, holders }: DeviceRecord, memory: Memory): Diagnosis | undefined {
  const { cached = 0, requested = 0, live = 0 } = memory;
  // A graph's pool serves no one else, whatever its pieces.
  const usable = cached - (pool?.privateCachedBytes ?? 0);
  const room = roomOf(memory);
  if (!requested || live + cached - usable + requested > room || usable < FRAGMENTED_SHARE * room) return undefined;
  const [pinner] = holders.toSorted((a, b) => (b.pinnedBytes ?? 0) - (a.pinnedBytes ?? 0));
  const buffer = pinner && (pinner.pinnedBytes ?? 0) > usable / 2 ? { name: pinner.name } : undefined;
  const early = buffer ? `\`${buffer.name}\`'s tensors` : "long-lived tensors";
  const advice = pool?.isExpandable
    ? `Allocate ${early} before the short-lived ones, and on the same stream.`
    : `Turn on \`expandable_segments:True\` in PYTORCH_CUDA_ALLOC_CONF or its like, or allocate ${early} before the short-lived ones.`;
  return { cause: decided({ kind: "fragmentation", buffer, bytes: usable, needed: requested }), advice };
}

function tooLarge({ holders, pool }: DeviceRecord, memory: Memory): Diagnosis | undefined {
  const available = roomOf(memory);
  const model = sumOf(holders, ({ kind, bytes }) => (kind === "container" || kind === "tensor" ? 0 : bytes));
  const temporaries = Math.max(0, (memory.live ?? 0) - (pool?.liveBytes ?? Number.POSITIVE_INFINITY));
  const saved = sumOf(holders, ({ savedBytes }) => savedBytes);
  const trains = holders.some(({ kind }) => kind === "gradients" || kind === "optimizer-state");
  if (model > available / 2) {
    const advice = trains
      ? "The model itself takes most of it, whatever the batch. Shard it with FSDP or ZeRO, use a narrower dtype or an optimizer with less state, or train fewer weights."
      : "The model itself takes most of it, whatever the batch. Use a narrower dtype or quantise it, or split it across devices.";
    return { cause: decided({ kind: "too-large", held: "model", bytes: model, available }), advice };
  }
  // What was freed as the error left each function was alive for that call alone.
  if (saved === 0 || saved + temporaries <= available / 2) return undefined;
  const cause = decided({ kind: "too-large", held: "activations", bytes: saved + temporaries, available });
  const advice =
    "Lower the batch size or the length, or checkpoint activations. If no backward pass is to follow, use `torch.no_grad()`.";
  return { cause, advice };
}

/** The first that is proven, then the suspects before it. */
export function diagnose(record: DeviceRecord, memory: Memory): Diagnosis[] {
  const all = [largeRequest, crowding, leak, fragmentation, tooLarge].flatMap((test) => test(record, memory) ?? []);
  const at = all.findIndex(({ cause }) => cause.certainty === "proven");
  return at < 0 ? all : all.slice(0, at + 1).reverse();
}
