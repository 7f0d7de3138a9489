/** Lists a Triton cache or dump folder: each kernel, stage by stage. */
import * as v from "valibot";
import { readText } from "../../formats/text/lines.js";
import type { Table } from "../../model/common.js";
import type { InputFile } from "../../platform/reader.js";
import { baseName } from "../../util/paths.js";
import { formatBytes, plural } from "../../util/units.js";
import { placeOf, STAGES } from "./stage-files.js";

/** With more kernels than this, each gets one row. */
const MAX_LISTED_IN_FULL = 6;
const MAX_NOTES = 5;
const BINARY = /^(?:cubin|hsaco|npubin)$/;

const Metadata = v.object({
  target: v.optional(v.object({ backend: v.string(), arch: v.union([v.string(), v.number()]) })),
  num_warps: v.optional(v.number()),
  num_stages: v.optional(v.number()),
  shared: v.optional(v.number()),
});

interface CachedKernel {
  name: string;
  folder: string;
  files: Map<string, InputFile>;
}

function kernelsOf(files: InputFile[]): CachedKernel[] {
  const kernels = new Map<string, CachedKernel>();
  for (const file of files) {
    const { folder, kernel: name, stage } = placeOf(file);
    if (name.startsWith("__grp__")) continue;
    const kernel = kernels.get(folder + name) ?? {
      name,
      folder: folder.replace(/[\\/]$/, "") || ".",
      files: new Map(),
    };
    kernels.set(folder + name, kernel);
    kernel.files.set(stage, file);
  }
  return [...kernels.values()];
}

const stagesOf = ({ files }: CachedKernel) => STAGES.filter(([stage]) => files.has(stage));

function settingsOf({ files }: CachedKernel): string {
  const source = files.get("json")?.source;
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), Metadata), source && readText(source));
  if (!parsed.success) return "";
  const { target, num_warps, num_stages, shared } = parsed.output;
  return [
    target && (target.backend === "cuda" ? `sm_${target.arch}` : target.arch),
    num_warps && `num_warps=${num_warps}`,
    num_stages && `num_stages=${num_stages}`,
    // Triton-Ascend writes a dummy.
    shared && target?.backend !== "npu" && `${formatBytes(shared)} shared`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** The last stage of a compile that did not finish. Triton-Ascend's dumps never hold the binary, and a lone file says nothing. */
function stoppedAfter(kernel: CachedKernel): string | undefined {
  const stages = stagesOf(kernel).map(([stage]) => stage);
  const isWhole = stages.some((stage) => stage === "json" || BINARY.test(stage));
  const isKeyed = /^[\w-]{32,64}$/.test(baseName(kernel.folder));
  return isWhole || !isKeyed || [...kernel.files.values()].some(({ name }) => name.endsWith(".mlir"))
    ? undefined
    : stages.at(-1);
}

function fullTable(kernel: CachedKernel): Table {
  const rows = stagesOf(kernel).map(([stage, holds]) => {
    const file = kernel.files.get(stage);
    return [stage, baseName(file?.name ?? ""), formatBytes(file?.source.size ?? 0), holds];
  });
  const title = [`${kernel.name} in ${kernel.folder}`, settingsOf(kernel)].filter(Boolean).join(": ");
  return { title, columns: ["stage", "file", "size", "holds"], rows, share: "symbols", key: true };
}

function overview(kernels: CachedKernel[]): Table {
  const rows = kernels.map((kernel) => [
    kernel.name,
    stagesOf(kernel)
      .map(([stage]) => stage)
      .join(" ") + (stoppedAfter(kernel) ? " (unfinished)" : ""),
    settingsOf(kernel),
    baseName(kernel.folder),
  ]);
  return {
    title: plural(kernels.length, "Triton compile"),
    columns: ["kernel", "stages", "settings", "folder"],
    rows,
    share: "symbols",
    key: true,
  };
}

export function listStages(files: InputFile[]): { tables: Table[]; notes: string[] } {
  const all = kernelsOf(files);
  const unfinished = all.filter(stoppedAfter);
  const kernels = [...unfinished, ...all.filter((kernel) => !stoppedAfter(kernel))];
  return {
    tables: kernels.length > MAX_LISTED_IN_FULL ? [overview(kernels)] : kernels.map(fullTable),
    notes: unfinished.slice(0, MAX_NOTES).map((kernel) => {
      const input = kernel.files.get(stoppedAfter(kernel) ?? "")?.name;
      return `The compile of \`${kernel.name}\` failed or is still running. The stage that did not finish was given ${input}.`;
    }),
  };
}
