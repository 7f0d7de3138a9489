/** Small shapes that reports and scenes share. */
import * as v from "valibot";

export const Count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
export const Address = v.pipe(v.string(), v.regex(/^0x[0-9a-f]{1,16}$/));
export const MaybeText = v.optional(v.string());
export const MaybeCount = v.optional(Count);
export const Flag = v.optional(v.boolean());

export const Dim3 = v.tuple([Count, Count, Count]);
export type Dim3 = v.InferOutput<typeof Dim3>;

export const Vendor = v.picklist(["nvidia", "ascend", "amd", "none"]);
export type Vendor = v.InferOutput<typeof Vendor>;

/** How much a capture saves. */
export const Level = v.picklist(["brief", "norm", "detail"]);
export type Level = v.InferOutput<typeof Level>;

/** How much a bundle gives away. Each level adds to the last. */
export const ShareLevel = v.picklist(["minimal", "symbols", "code", "data"]);
export type ShareLevel = v.InferOutput<typeof ShareLevel>;

export const Frame = v.object({
  function: v.optional(v.string()),
  file: v.optional(v.string()),
  line: v.optional(Count),
  /** The text of that line, where the file was at hand. */
  source: v.optional(v.string()),
  /** The lines around it, the first of which is `firstLine`. */
  excerpt: v.optional(v.object({ firstLine: Count, lines: v.array(v.string()) })),
  inlined: v.optional(v.boolean()),
  /** In a device stack: a line of Python that `torch.compile` made the kernel from. */
  traced: v.optional(v.boolean()),
  pc: v.optional(Address),
});
export type Frame = v.InferOutput<typeof Frame>;

export const Process = v.object({
  host: v.optional(v.string()),
  pid: v.optional(Count),
  rank: v.optional(Count),
  job: v.optional(v.string()),
  /** The device's number as the process saw it. */
  device: v.optional(Count),
  deviceName: v.optional(v.string()),
  /** Names the physical device across processes: a UUID or a PCI address. */
  deviceId: v.optional(v.string()),
  /** The host code that launched the kernel, innermost first. */
  stack: v.optional(v.array(Frame)),
});
export type Process = v.InferOutput<typeof Process>;

/** A labelled value with no field of its own, such as an error register or a driver version. */
export const Fact = v.object({
  /** Marks the few that code looks up, so that a label is free to change. */
  id: v.optional(v.string()),
  /** In an `environment`, the name of a package or a setting, which scenes store and so never changes. */
  label: v.string(),
  value: v.string(),
  /** The lowest level at which a bundle may hold it. */
  share: ShareLevel,
});
export type Fact = v.InferOutput<typeof Fact>;

/** Rows that any view can show without knowing the platform: registers, waiting warps, compile stages. */
export const Table = v.object({
  /** Marks the few that code looks up. */
  id: v.optional(v.string()),
  title: v.string(),
  columns: v.array(v.string()),
  rows: v.array(v.array(v.string())),
  share: ShareLevel,
  /** Part of the answer, so the terminal shows it too. */
  key: v.optional(v.boolean()),
});
export type Table = v.InferOutput<typeof Table>;
