/** What the tables say of one name, and the report that SCALE's makers ask for when it is missing. */
import type { ApiEntry, Equivalent } from "../../../model/api.js";
import { type CudaName, catalog } from "./catalog.js";
import { rocmLibraryOf } from "./libraries.js";

export const SCALE_TRACKER = "https://github.com/spectral-compute/scale-validation/issues";

export function equivalentsOf({ row }: CudaName): Equivalent[] {
  return [row?.roc, row?.hip].flatMap((name) => (name ? [{ name, library: rocmLibraryOf(name)?.name ?? "HIP" }] : []));
}

export function releaseName({ library }: CudaName, version: string): string {
  return `${library.name === "cuDNN" ? "cuDNN" : "CUDA"} ${version}`;
}

export function entryOf(found: CudaName): ApiEntry {
  const { name, library, row } = found;
  return {
    name,
    kind: library.kind,
    library: library.name,
    listed: row !== undefined,
    ...(library.link && { link: `-l${library.link}`, header: library.header }),
    ...(row?.added && { added: releaseName(found, row.added) }),
    ...(row?.removed && { removed: releaseName(found, row.removed) }),
    ...(row?.scale !== undefined && { scale: row.scale ? "present" : "missing" }),
    ...(library.kind === "library" && row && !row.type && { wrapped: row.wrapped === 1 }),
    equivalents: equivalentsOf(found),
    ...(row?.type && name === name.toUpperCase() && { constant: true as const }),
  };
}

function reportLine(found: CudaName): string {
  const { name, library, added, equivalents } = entryOf(found);
  const inRocm = equivalents.map((each) => `\`${each.name}\` (${each.library})`).join(", ");
  return `- \`${name}\` (${library}${added ? `, since ${added}` : ""})${inRocm && `; ROCm has ${inRocm}`}`;
}

/** Holds only CUDA's own names, so that it can be sent as it is. SCALE ranks gaps by how many projects need them. */
export function draftReport(names: CudaName[], target?: string): string {
  const [first, ...rest] = names.map(({ name }) => name);
  const lines = [
    `# Missing API: ${first}${rest.length > 0 ? ` and ${rest.length} more` : ""}`,
    "",
    `Building for ${target ?? "an AMD GPU"} with SCALE needs:`,
    ...names.map(reportLine),
    "",
    "Project, and what this blocks: <fill in>",
    "SCALE version (`nvcc --version`): <fill in>",
    ...(names.some((found) => equivalentsOf(found).length > 0)
      ? ["", `ROCm names are from ${catalog().credit.names}.`]
      : []),
  ];
  return `${lines.join("\n")}\n`;
}
