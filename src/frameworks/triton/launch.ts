/** One launch of a Triton kernel, as probe/python/faultscene_probe/kernels wrote it down. */
import * as v from "valibot";
import type { ByteSource } from "../../formats/bytes.js";
import { readSafetensors } from "../../formats/tensor/safetensors.js";
import type { StoredTensor } from "../../formats/tensor/tensor.js";
import { readText } from "../../formats/text/lines.js";
import { Count, Dim3, Frame, type Vendor } from "../../model/common.js";
import { Argument } from "../../model/kernel.js";
import { orRefuse } from "../../util/errors.js";

export const LAUNCH_FILE = "launch.json";
/** Every tensor before the launch; then the outputs of each way of running it. */
export const TENSOR_SETS = ["inputs", "device", "interpreter"] as const;
export type TensorSet = (typeof TENSOR_SETS)[number];

const Names = v.array(v.string());

const Overrun = v.object({
  kind: v.picklist(["read", "write", "atomic"]),
  bytes: Count,
  program: Dim3,
  stack: v.array(Frame),
  lanesInside: Count,
  lanesOutside: Count,
  /** Whether a mask had turned any lane off. */
  masked: v.boolean(),
  /** These three are absent when the address is too wild to tell its tensor. */
  argument: v.optional(v.string()),
  offset: v.optional(v.pipe(v.string(), v.regex(/^-?\d{1,15}$/))),
  inStorage: v.optional(v.boolean()),
  /** It fell in a gap of a tensor that is not contiguous. */
  betweenElements: v.optional(v.boolean()),
  /** The tensors of integers that this program had loaded from by then. */
  indexSources: v.optional(v.array(v.string())),
});
export type Overrun = v.InferOutput<typeof Overrun>;

const Place = { program: Dim3, stack: v.array(Frame) };
const Defect = v.variant("kind", [
  v.object({
    kind: v.literal("unwritten"),
    argument: v.string(),
    count: Count,
    region: v.object({ from: v.array(Count), to: v.array(Count) }),
    /** The PyTorch function that then read it. */
    usedBy: v.optional(v.string()),
  }),
  /** `element` counts from the tensor's first, in its storage. `other` is the program that wrote there before. */
  v.object({
    kind: v.literal("write-race"),
    ...Place,
    argument: v.string(),
    element: v.number(),
    count: Count,
    other: Dim3,
  }),
  v.object({
    kind: v.literal("undefined-lanes"),
    ...Place,
    /** With `unwritten`, it read memory of that tensor that nothing had written. */
    load: v.object({ stack: v.array(Frame), lanes: Count, unwritten: v.optional(v.string()) }),
  }),
]);
export type Defect = v.InferOutput<typeof Defect>;

const Need = v.object({ resource: v.string(), needed: v.number(), available: v.number() });
export type Need = v.InferOutput<typeof Need>;
const Tile = v.object({ shape: v.array(Count), dtype: v.string(), bytes: Count, stack: v.array(Frame) });
export type Tile = v.InferOutput<typeof Tile>;

const Fit = v.object({
  target: v.string(),
  /** By `--target`, by a program that is written for it, or by no one. */
  asked: v.picklist(["named", "expected", "no"]),
  /** The device that the program was told that it has, if that was another. */
  imitated: v.optional(v.string()),
  /** The autotuner has other configurations. */
  tuned: v.boolean(),
  /** The one that fits, where the launch's own does not. */
  configuration: v.optional(v.string()),
  needs: v.array(Need),
  error: v.optional(v.string()),
  /** The error is the compiler's answer to this kernel, and no trouble with the check. */
  isRefusal: v.optional(v.boolean()),
  crashed: v.optional(v.boolean()),
  unifiedBuffer: v.optional(
    v.object({
      bytes: Count,
      usesCube: v.boolean(),
      multibuffer: v.optional(v.boolean()),
      largest: v.optional(Tile),
      padded: v.optional(v.object({ ...Tile.entries, rowBytes: Count })),
    }),
  ),
});
export type Fit = v.InferOutput<typeof Fit>;

const InterpreterRun = v.object({
  /** Why it gave no result. */
  error: v.optional(v.string()),
  overrun: v.optional(Overrun),
  defect: v.optional(Defect),
  /** How many of the grid's programs it ran. */
  programs: v.optional(Count),
  /** It ran only a sample, and the program went on with that: of a long launch, or of one inside `do_bench`. */
  sampled: v.optional(v.picklist(["launch", "benchmark"])),
  /** An earlier launch was sampled, so its inputs may hold anything. */
  afterSampling: v.optional(v.boolean()),
  /** The integer tensors that the kernel had loaded from. */
  indexSources: v.optional(Names, []),
  /** It held bfloat16 values as float32. */
  widened: v.optional(v.boolean()),
  atomics: v.optional(v.boolean()),
  /** A float32 `tl.dot` allowed TF32. */
  tf32: v.optional(v.boolean()),
  /** A `tl.dot` took float8, whose products some devices add up with few bits. */
  float8Dot: v.optional(v.boolean()),
  /** Whether the kernel converted floats to each of these types. */
  toFloat16: v.optional(v.boolean()),
  toFloat8: v.optional(v.boolean()),
  toInteger: v.optional(v.boolean()),
  /** It made pointers from numbers, and those could not be checked. */
  rawAddresses: v.optional(v.boolean()),
});

const LaunchRecord = v.object({
  faultsceneTritonLaunch: v.literal(1),
  kernel: v.string(),
  grid: Dim3,
  pid: Count,
  /** The launcher's variables that give rank and job. */
  identity: v.record(v.string(), v.string()),
  versions: v.record(v.string(), v.string()),
  hostStack: v.array(Frame),
  arguments: v.array(Argument),
  device: v.optional(
    v.object({ backend: v.optional(v.string()), index: v.optional(Count), name: v.optional(v.string()) }),
  ),
  check: v.optional(v.boolean()),
  save: v.optional(v.boolean()),
  /** The tensors whose bytes the device changed. */
  changed: v.optional(Names, []),
  /** The size of its tensors, if that kept them from being copied. */
  tooLarge: v.optional(Count),
  error: v.optional(v.string()),
  interpreter: v.optional(InterpreterRun),
  fit: v.optional(Fit),
});

export interface TritonLaunch extends v.InferOutput<typeof LaunchRecord> {
  tensors: Record<TensorSet, StoredTensor[]>;
}

/** `open` gives a file of the launch's folder, if it is there. */
export function readLaunch(open: (file: string) => ByteSource | undefined): TritonLaunch | undefined {
  const source = open(LAUNCH_FILE);
  if (!source) return undefined;
  const tensorsOf = (set: TensorSet) => {
    const file = open(`${set}.safetensors`);
    return file ? readSafetensors(file) : [];
  };
  const tensors = { inputs: tensorsOf("inputs"), device: tensorsOf("device"), interpreter: tensorsOf("interpreter") };
  const refusal = (why: string) => `${source.name} is not the record of a Triton launch: ${why}`;
  return { ...orRefuse(() => v.parse(LaunchRecord, JSON.parse(readText(source))), refusal), tensors };
}

const VENDORS: Record<string, Vendor> = { cuda: "nvidia", hip: "amd", npu: "ascend" };

export function vendorOf(launch: TritonLaunch): Vendor {
  return new Map(Object.entries(VENDORS)).get(launch.device?.backend ?? "") ?? "none";
}

export function programCount({ grid }: TritonLaunch): number {
  return grid[0] * grid[1] * grid[2];
}
