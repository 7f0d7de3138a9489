/** Adds to a finding who wrote its bad element, and changes the advice to fit. */
import { isDeepStrictEqual } from "node:util";
import type { FaultInputs } from "../../../../execution/fault-inputs.js";
import type { History, Operation } from "../../../../execution/history.js";
import type { ExecutionRecord, Launch } from "../../../../execution/record.js";
import type { KernelFinding, ResolvedLaunch } from "../../../../execution/resolved-launch.js";
import { type Dtype, findDtype } from "../../../../formats/tensor/dtype.js";
import { type Cause, isProven } from "../../../../model/cause.js";
import type { Element } from "../../../../model/operands.js";
import type { Finding } from "../../../../model/report.js";
import type { WriterStep } from "../../../../model/writers.js";
import type { Cubin } from "../../isa/cubin.js";
import { Budget } from "../../isa/emulator/budget.js";
import { adviceWith } from "./advice.js";
import { EarlierKernels } from "./kernels.js";
import { WriteFinder } from "./last-write.js";
import { TrailFinder } from "./trail.js";

/** Beside those of the fault's own diagnosis. */
const STEPS = 160_000;
const MOST_READERS = 16;
/** In these the element is sound, and the kernel at fault. */
const SOUND_ELEMENT = ["int32-overflow", "wrong-layout", "missing-bounds-check"];

/** Each launch that may be the one that faulted, oldest first. The record lists only two of a graph's replays. */
function readersAmong(history: History, candidates: Launch[]): Operation[] {
  const known = candidates.flatMap((launch) => history.find(launch) ?? []);
  const [first, last] = [known[0], known.at(-1)];
  if (!first || !last || known.length < candidates.length) return [];
  const isAlike = ({ symbol, parameters, time, inGraph }: Operation) =>
    inGraph && time > first.time && symbol === last.symbol && isDeepStrictEqual(parameters, last.parameters);
  const replays = first === last ? [] : history.before(last).operations.filter(isAlike);
  return [...new Set([...known, ...replays])].sort((a, b) => a.place[0] - b.place[0] || a.place[1] - b.place[1]);
}

/** The bytes that the kernel read, which its registers may prove where the buffer has changed since. */
function bytesRead(record: ExecutionRecord, { value = "" }: Element, address: bigint, dtype: Dtype) {
  if (dtype.float || !/^-?\d+$/.test(value)) return record.read(address, dtype.bytes);
  return Buffer.from(BigInt64Array.of(BigInt(value)).buffer).subarray(0, dtype.bytes);
}

function writersOf(
  inputs: FaultInputs,
  record: ExecutionRecord,
  element: Element,
  { candidates, code }: ResolvedLaunch<Cubin>,
): WriterStep[] {
  const dtype = findDtype(element.location?.dtype);
  const history = dtype && record.history();
  if (!history || !element.location || dtype.bytes > 8) return [];
  const address = BigInt(element.location.address);
  // An atomic changes the counter that it reads.
  const isReadFirst = element.role === "counters";
  const value = isReadFirst ? undefined : bytesRead(record, element, address, dtype);
  const reading = { address, bytes: dtype.bytes, dtype, value, isReadFirst };
  const budget = new Budget(STEPS);
  const module = candidates[0]?.module?.id;
  const kernels = new EarlierKernels(
    inputs,
    history,
    budget,
    code && module !== undefined ? { module, code } : undefined,
  );
  const readers = readersAmong(history, candidates);
  const trails: WriterStep[][] = [];
  for (const reader of readers.slice(0, MOST_READERS)) {
    const writes = new WriteFinder(record, history, kernels, budget, reader);
    const { steps, isConfirmed } = new TrailFinder(record, history, writes).follow({ ...reading, reader });
    // The first launch to be given that value is the one that faulted.
    if (isConfirmed) return steps;
    trails.push(steps);
  }
  const [first = []] = trails;
  const agree = trails.length === readers.length && trails.every((steps) => isDeepStrictEqual(steps[0], first[0]));
  return agree ? first : [];
}

export function withWriters(inputs: FaultInputs, { finding, launch, likeliest }: KernelFinding<Cubin>): Finding {
  const { record } = inputs;
  const cause = finding.causes?.find(isProven);
  if (!cause?.element || SOUND_ELEMENT.includes(cause.kind)) return finding;
  const reader = likeliest ?? launch;
  const writers = record && reader ? writersOf(inputs, record, cause.element, reader) : [];
  const traced: Cause = writers.length > 0 ? { ...cause, writers } : cause;
  return {
    ...finding,
    causes: finding.causes?.map((each) => (each === cause ? traced : each)),
    advice: adviceWith(traced, finding.advice, record?.guard !== undefined),
  };
}
