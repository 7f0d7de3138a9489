/** What can be wrong with a Python environment whatever the accelerator. */

import { tryReadText } from "../../host/files.js";
import { type Distribution, installed, type PythonEnvironment, titleOf } from "../../host/python-environment.js";
import type { Fact } from "../../model/common.js";
import type { Problem } from "../../model/doctor.js";
import { factsOf } from "../../model/facts.js";
import { error, type Health, warning } from "../../platform/health.js";
import { compareReleases } from "../../util/versions.js";
import { activeClaims, claimsOn, describeClaim, type FolderClaim, ownerOf, tritonClaims } from "./ownership.js";
import { isMet, pinned, pip, type Requirement, reinstall, requirementsOf } from "./requirements.js";
import { describeBuild, torchBuild } from "./torch-build.js";

/** Packages with native code that is tied to an accelerator or to one release of a framework. */
const ACCELERATOR_PACKAGE =
  /^(?:torch(?:vision|audio|-npu)?|(?:pytorch-)?triton(?:-(?:ascend|rocm|windows|xpu))?|flagtree|jax(?:lib|-\w+-(?:plugin|pjrt))?|cupy(?:-[\w-]+)?|onnxruntime(?:-(?:gpu|rocm|cann|directml))?|tensorflow|mindspore|xformers|flash-attn|vllm(?:-ascend)?|sglang)$/;
const PINNED_PACKAGE = /^(?:torch|(?:pytorch-)?triton(?:-rocm)?|jaxlib|nvidia-[\w-]+-cu\d+)$/;
const PROCESSORS = /x86_64|aarch64|ppc64le/;

function acceleratorPackages(python: PythonEnvironment): Distribution[] {
  return python.distributions.filter(
    (found) => ACCELERATOR_PACKAGE.test(found.name) && installed(python, found.name) === found,
  );
}

export function pythonFacts(python: PythonEnvironment): Fact[] {
  const torch = torchBuild(python);
  const versions = Object.fromEntries(acceleratorPackages(python).map(({ name, version }) => [name, version]));
  if (torch?.backend) versions.torch = `${torch.distribution.version}, ${describeBuild(torch)}`;
  const claims = tritonClaims(python);
  const owner = claims.length > 1 ? ownerOf(claims) : undefined;
  return [
    { label: "Python", value: `${python.version}, ${python.executable}`, share: "symbols" },
    ...factsOf({ ...versions, "triton/ belongs to": owner && titleOf(owner.distribution) }),
  ];
}

/** The build to keep of several that share a folder: the one that something requires, or else one for a GPU. */
function keeperOf(python: PythonEnvironment, claims: FolderClaim[]): FolderClaim | undefined {
  const torch = installed(python, "torch");
  const required = torch ? requirementsOf(python, torch).map(({ name }) => name) : [];
  return (
    claims.find(({ distribution }) => required.includes(distribution.name)) ??
    claims.find(({ distribution }) => /^onnxruntime-/.test(distribution.name)) ??
    ownerOf(claims) ??
    claims[0]
  );
}

function folderProblems(python: PythonEnvironment, folder: string, all: FolderClaim[]): Problem[] {
  const claims = activeClaims(all);
  const keeper = keeperOf(python, claims);
  if (!keeper) return [];
  const distributions = claims.map(({ distribution }) => distribution);
  const fix = reinstall(python, distributions, pinned(keeper.distribution));
  const evidence = claims.map(describeClaim);
  const title = titleOf(keeper.distribution);
  const deleted = `files of ${title} have been deleted`;
  if (keeper.missing.length > 0) return error(`${folder}-files-missing`, deleted, fix, evidence);
  if (claims.length === 1) return [];
  const others = distributions
    .filter((other) => other !== keeper.distribution)
    .map(titleOf)
    .join(" and ");
  return keeper.overwritten.length > 0
    ? error(`${folder}-overwritten`, `${others} has overwritten ${title} in ${folder}/`, fix, evidence)
    : warning(`${folder}-shared`, `${title} shares ${folder}/ with ${others}`, fix, evidence);
}

function sharedFolderProblems(python: PythonEnvironment): Problem[] {
  const others = ["cupy", "onnxruntime"].flatMap((folder) => {
    const candidates = acceleratorPackages(python).filter(({ name }) => name.startsWith(folder));
    return candidates.length > 1 ? folderProblems(python, folder, claimsOn(folder, candidates)) : [];
  });
  // Triton-Ascend shares its folder by design, under rules of its own that the Ascend platform checks.
  if (installed(python, "triton-ascend")) return others;
  return [...folderProblems(python, "triton", tritonClaims(python)), ...others];
}

function pinProblem(python: PythonEnvironment, dependent: Distribution, { name, range }: Requirement): Problem[] {
  const found = installed(python, name);
  if (!found || !PINNED_PACKAGE.test(name) || isMet(found.version, range)) return [];
  if (name.includes("triton") && installed(python, "triton-ascend")) return [];
  // Another patch release, or another release of an NVIDIA library, mostly works.
  const near = name.startsWith("nvidia-") || compareReleases(found.version, range.replace(/^==/, ""), 2) === 0;
  const summary = `${titleOf(dependent)} needs ${name}${range}, but ${found.version} is installed`;
  const fix = [pip(python, "install", name + range)];
  return (near ? warning : error)("version-mismatch", summary, fix, [`Requires-Dist in ${dependent.info}`]);
}

function processorProblem(python: PythonEnvironment, distribution: Distribution): Problem[] {
  const tags = tryReadText(distribution.info, "WHEEL")?.match(/^Tag: .*linux.*/gm) ?? [];
  const builtFor = PROCESSORS.exec(tags.join())?.[0];
  if (!builtFor || !PROCESSORS.test(python.processor) || tags.join().includes(python.processor)) return [];
  const summary = `${titleOf(distribution)} was built for ${builtFor}, and this machine is ${python.processor}`;
  return error("wrong-processor", summary, reinstall(python, [distribution], pinned(distribution)), tags.slice(0, 1));
}

export const pythonHealth: Health = {
  problems({ python }) {
    if (!python) return [];
    const packageProblems = (distribution: Distribution) => [
      ...processorProblem(python, distribution),
      ...requirementsOf(python, distribution).flatMap((requirement) => pinProblem(python, distribution, requirement)),
    ];
    return [...sharedFolderProblems(python), ...acceleratorPackages(python).flatMap(packageProblems)];
  },
};
