/** The finding for CUDA names that a compiler, linker or loader could not find. */

import { chunk } from "es-toolkit/array";
import { decided, suspected } from "../../../model/cause.js";
import type { Fact, Table } from "../../../model/common.js";
import { factsOf, tableOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import type { Finding } from "../../../model/report.js";
import type { CudaName } from "./catalog.js";
import { draftReport, equivalentsOf, SCALE_TRACKER } from "./describe.js";
import { type Absence, causeOf, suspectsOf } from "./judge.js";
import { RCCL } from "./libraries.js";
import { draftWrapper } from "./wrapper.js";

const MAX_NAMED = 3;
const MAX_LISTED = 12;
/** CMake's FindCUDAToolkit has no target for these. */
const OUTSIDE_TOOLKIT = /^(?:[NR]CCL|cuDNN|cuTENSOR|cuSPARSELt)$/;
const FAILURES = {
  compile: "the compiler found no declaration of",
  link: "the linker found no definition of",
  load: "the loader found no definition of",
};

function adviceFor({ stage, names, toolchain }: Absence, kind: string | undefined): string[] {
  const [{ library }] = names;
  const listed = names.slice(0, MAX_LISTED).map(({ name }) => name);
  const api = `\`faultscene api ${listed.join(" ")}\``;
  const target = library.kind === "driver" ? "cuda_driver" : library.link;
  const inCmake = OUTSIDE_TOOLKIT.test(library.name) ? "" : ` (in CMake, link \`CUDA::${target}\`)`;
  const link = `Add \`-l${library.link}\` after the object files${inCmake}.`;
  const include = `Include <${library.header}> from the same toolkit as the library.`;
  const oneRelease =
    stage === "load"
      ? "`LD_DEBUG=libs` shows which copy is loaded. An older toolkit on `LD_LIBRARY_PATH` hides the one that pip installed."
      : "Build with the release that the code expects, and take compiler, headers and libraries from that one toolkit.";
  const report = `Send SCALE the report that ${api} drafts, at ${SCALE_TRACKER}: it fills the gaps in most demand first.`;
  const byKind: Record<string, string[]> = {
    "missing-library": [link],
    "link-order": [link],
    "missing-header": [include],
    "version-mismatch": [oneRelease],
    "not-ported": ["Port the file with `hipify-perl -inplace`, or build it unchanged with SCALE."],
    "api-gap": [report],
  };
  const unproven =
    toolchain === "scale" ? [report] : [`On that machine, ${api} says whether the installed library has it.`];
  return byKind[kind ?? ""] ?? (library === RCCL ? [stage === "compile" ? include : link] : unproven);
}

function draftTables(absence: Absence): Table[] {
  const rowsOf = (text: string) => chunk(text.trimEnd().split("\n"), 1);
  const wrappers = absence.names.slice(0, MAX_NAMED).flatMap((found) => {
    const wrapper = draftWrapper(found);
    return wrapper ? tableOf(`Draft wrapper for ${found.name}`, [""], rowsOf(wrapper.text), "minimal", false) : [];
  });
  return [...tableOf("Draft report for SCALE", [""], rowsOf(draftReport(absence.names)), "minimal", true), ...wrappers];
}

function absenceFacts({ names, toolchain }: Absence): Fact[] {
  const shown = names.slice(0, MAX_LISTED);
  const more = names.length > shown.length ? `, and ${names.length - shown.length} more` : "";
  const equivalents = shown.flatMap((found) => {
    const inRocm = equivalentsOf(found).map(({ name, library }) =>
      name === found.name ? `the same, in ${library}` : name,
    );
    return inRocm.length > 0 ? [`${found.name}: ${inRocm.join(" or ")}`] : [];
  });
  const facts = {
    missing: names.length > MAX_NAMED && shown.map(({ name }) => name).join(", ") + more,
    "in ROCm": toolchain && equivalents.join("\n"),
  };
  return factsOf(facts);
}

/** In a HIP build NCCL's names are RCCL's, and an installed NCCL says nothing of them. */
function asBuilt(absence: Absence): Absence {
  const [first, ...rest] = absence.names;
  if (absence.toolchain !== "hip" || !RCCL.prefix.test(first.name)) return absence;
  const inRccl = (found: CudaName): CudaName => ({ ...found, library: RCCL });
  return { ...absence, names: [inRccl(first), ...rest.map(inRccl)], installed: undefined };
}

export function describeAbsence(seen: Absence) {
  const absence = asBuilt(seen);
  const { stage, names, toolchain } = absence;
  const [{ name, library }] = names;
  const cause = causeOf(absence);
  const named =
    names.length > MAX_NAMED ? `${name} and ${names.length - 1} more` : names.map((each) => each.name).join(", ");
  const mayBeGap = cause ? cause.kind === "api-gap" : toolchain === "scale";
  const facts = absenceFacts(absence);
  const suspects = suspectsOf(absence).map(
    (text, at) => ({ kind: mayBeGap && at === 0 ? "api-gap" : "hint", text }) as const,
  );
  return {
    vendor: toolchain ? "amd" : "nvidia",
    summary: `${FAILURES[stage]} ${named} (${library.name})`,
    signature: signatureOf("missing-api", stage, name),
    ...(facts.length > 0 && { facts }),
    ...(mayBeGap && { tables: draftTables(absence) }),
    causes: cause ? [decided(cause)] : suspected(...suspects),
    advice: adviceFor(absence, cause?.kind),
  } satisfies Partial<Finding>;
}
