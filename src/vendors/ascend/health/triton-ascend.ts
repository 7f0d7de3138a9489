/** Triton-Ascend and community Triton both install `triton/`, and the last one wins. */

import {
  activeClaims,
  dependentsOf,
  describeClaim,
  type FolderClaim,
  tritonClaims,
} from "../../../frameworks/python/ownership.js";
import { isMet, pinned, reinstall, requirementsOf } from "../../../frameworks/python/requirements.js";
import { type Distribution, installed, type PythonEnvironment, titleOf } from "../../../host/python-environment.js";
import type { Problem } from "../../../model/doctor.js";
import type { Install } from "../../../platform/health.js";
import { compareReleases } from "../../../util/versions.js";

const FIRST_WITH_DEPENDENCY = "3.2.1";

/** The community Triton that this release is meant to be installed over, or `undefined` if it must stand alone. */
function wantedTriton(python: PythonEnvironment, ascend: Distribution): string | undefined {
  if (compareReleases(ascend.version, FIRST_WITH_DEPENDENCY) < 0) return undefined;
  const declared = requirementsOf(python, ascend).find(({ name }) => name === "triton");
  if (declared) return declared.range;
  if (compareReleases(ascend.version, FIRST_WITH_DEPENDENCY, 2) > 0) return "";
  return python.processor === "aarch64" ? "==3.5.0" : "==3.2.0";
}

/** Why the other Triton was installed: a clause for the summary, and a line for each package that requires it. */
function blame(python: PythonEnvironment, rival: Distribution, ascend: Distribution) {
  const dependents = dependentsOf(python, rival).filter(({ distribution }) => distribution !== ascend);
  const recent = dependents.filter(({ since }) => since).map(({ distribution }) => titleOf(distribution));
  return {
    clause: recent.length > 0 ? `; it is required by ${recent.join(" and ")}, installed with it or later` : "",
    lines: dependents.map(({ distribution, range }) => `${titleOf(distribution)} requires ${rival.name}${range}`),
  };
}

type Conflict = Pick<Problem, "id" | "severity" | "summary"> & { rival?: Distribution };

function judgeFolder(python: PythonEnvironment, own: FolderClaim, claims: FolderClaim[]): Conflict | undefined {
  const title = titleOf(own.distribution);
  const active = activeClaims(claims);
  const rivals = active
    .filter((claim) => claim !== own)
    .toSorted((a, b) => a.overwritten.length - b.overwritten.length);
  const rival = rivals[0]?.distribution;
  const error = (id: string, summary: string): Conflict => ({ id, severity: "error", summary, rival });
  if (rival && !active.includes(own)) {
    return error("triton-shadowed", `Python imports ${titleOf(rival)} from ${rival.site} in place of ${title}`);
  }
  if (rival && own.overwritten.length > 0) {
    return error("triton-overwritten", `${titleOf(rival)} has overwritten ${title} and now owns triton/`);
  }
  if (own.missing.length > 0) {
    return error(
      "triton-files-missing",
      `files of ${title} are gone, as when community Triton is uninstalled after it`,
    );
  }
  if (!rival) return undefined;
  const wanted = wantedTriton(python, own.distribution);
  if (wanted === undefined) {
    const rule = `before ${FIRST_WITH_DEPENDENCY}, community Triton must be uninstalled first`;
    return error("triton-not-removed", `${title} owns triton/, but was installed over ${titleOf(rival)}: ${rule}`);
  }
  if (rivals.length === 1 && rival.name === "triton" && isMet(rival.version, wanted)) return undefined;
  const summary = `${title} owns triton/, but lies over ${titleOf(rival)} and not the triton${wanted} that it expects`;
  return { id: "triton-mixed", severity: "warning", summary, rival };
}

function folderProblems(python: PythonEnvironment, ascend: Distribution): Problem[] {
  const claims = tritonClaims(python);
  const own = claims.find(({ distribution }) => distribution === ascend);
  const conflict = own && judgeFolder(python, own, claims);
  if (!conflict) return [];
  const { id, severity, summary, rival } = conflict;
  const { clause, lines } = rival ? blame(python, rival, ascend) : { clause: "", lines: [] };
  const all = claims.map(({ distribution }) => distribution).toSorted((a, b) => a.name.localeCompare(b.name));
  const again = lines.length > 0 ? ["# Do this again after any install that brings community Triton back."] : [];
  return [
    {
      id,
      severity,
      summary: summary + (id === "triton-overwritten" ? clause : ""),
      evidence: [...claims.map(describeClaim), ...lines],
      fix: [...reinstall(python, all, pinned(ascend)), ...again],
    },
  ];
}

function withoutNpu({ vendors }: Install, python: PythonEnvironment, ascend: Distribution): Problem {
  const all = [ascend, ...tritonClaims(python).map(({ distribution }) => distribution)];
  const onGpu = vendors.length > 0;
  return {
    id: "triton-ascend-without-npu",
    // With no accelerator at all, this may be where an image for an Ascend machine is built.
    severity: onGpu ? "error" : "warning",
    summary: `${titleOf(ascend)} is installed, but this machine has no Ascend NPU`,
    evidence: ["no /dev/davinci device, no Huawei accelerator on the PCI bus and none from npu-smi"],
    fix: [
      ...(onGpu ? [] : ["# Unless this environment is for an Ascend machine:"]),
      ...reinstall(python, all, "triton"),
    ],
  };
}

export function tritonAscendProblems(install: Install): Problem[] {
  const { python, vendors } = install;
  const ascend = installed(python, "triton-ascend");
  if (!python || !ascend) return [];
  return [
    ...folderProblems(python, ascend),
    ...(vendors.includes("ascend") ? [] : [withoutNpu(install, python, ascend)]),
  ];
}
