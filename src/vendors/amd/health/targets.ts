/** Whether what is installed has code for these GPUs. */

import { switchTorch, type TorchBuild, torchBuild, wrongTorchBuild } from "../../../frameworks/python/torch-build.js";
import { listFolder } from "../../../host/files.js";
import { titleOf } from "../../../host/python-environment.js";
import type { Problem } from "../../../model/doctor.js";
import { error, type Install, warning } from "../../../platform/health.js";
import { shellQuote } from "../../../util/shell.js";
import { compareReleases } from "../../../util/versions.js";
import { driverTargets, isScaleActive, rocmVersion, scaleFolder, scaleLibraries } from "../installation.js";
import { amdGpus } from "./machine.js";

const OVERRIDE = "HSA_OVERRIDE_GFX_VERSION";

/** "10.3.0" is gfx1030. */
function overriddenTarget({ env }: Install): string | undefined {
  const [, major, minor, step] = /^(\d+)\.(\d+)\.(\d+)$/.exec(env[OVERRIDE] ?? "") ?? [];
  return major && `gfx${major}${Number(minor).toString(16)}${Number(step).toString(16)}`;
}

/** RDNA targets that differ only in their last digit share an instruction set. */
function areKin(a: string, b: string): boolean {
  return a === b || (/^gfx1\d{3}$/.test(a) && a.slice(0, -1) === b.slice(0, -1));
}

function overrideProblems(install: Install): Problem[] {
  const [claimed, real] = [overriddenTarget(install), driverTargets(install)];
  if (!claimed || real.length === 0 || real.some((target) => areKin(target, claimed))) return [];
  const summary = `${OVERRIDE} makes ${real.join(" and ")} run code for ${claimed}, whose instructions differ`;
  return warning("gfx-override", summary, [`unset ${OVERRIDE}`]);
}

function torchVariant(install: Install): string {
  return compareReleases(rocmVersion(install) ?? "6", "7") >= 0 ? "rocm7.0" : "rocm6.4";
}

/** PyTorch's wheels carry rocBLAS, whose kernels are in files named for their targets. */
function torchTargetProblems(install: Install, torch: TorchBuild, targets: string[]): Problem[] {
  const built = [
    ...new Set(
      listFolder(torch.folder, "lib/rocblas/library")
        .join()
        .match(/gfx[0-9a-f]+/g),
    ),
  ];
  const claimed = overriddenTarget(install);
  const lacking = (claimed ? [claimed] : targets).filter((target) => !built.includes(target));
  const [first] = lacking;
  if (built.length === 0 || !first) return [];
  const others = !claimed && lacking.length < targets.length;
  const usable = targets.flatMap((target, index) => (built.includes(target) ? [index] : []));
  const kin = built.find((target) => areKin(target, first))?.replace(/^gfx(\d+)(\d)(\d)$/, "$1.$2.$3");
  const otherBuild = kin ? [`export ${OVERRIDE}=${kin}`] : switchTorch(torch, torchVariant(install));
  const fix = others ? [`export HIP_VISIBLE_DEVICES=${usable.join(",")}`] : otherBuild;
  const summary = `${titleOf(torch.distribution)} has no rocBLAS kernels for ${[...new Set(lacking)].join(" or ")}`;
  return (others ? warning : error)("no-code-for-gpu", summary, fix, [`it has them for ${built.join(", ")}`]);
}

function torchProblems(install: Install, targets: string[]): Problem[] {
  const torch = torchBuild(install.python);
  if (torch?.backend === "ROCm") return torchTargetProblems(install, torch, targets);
  // The build may be for the machine's other accelerator, or a CUDA build made with SCALE.
  const explained = install.vendors.length > 1 || (torch?.backend === "CUDA" && isScaleActive(install));
  if (!torch?.backend || explained) return [];
  // With no ROCm installed, the GPU may be there only to drive a screen.
  const forCompute = rocmVersion(install) || install.tools.some(({ name }) => name === "rocminfo");
  return wrongTorchBuild(torch, "AMD GPU", torchVariant(install), forCompute ? error : warning);
}

function scaleProblems(install: Install, targets: string[]): Problem[] {
  const [scale, libraries, [first]] = [scaleFolder(install), scaleLibraries(install), targets];
  if (!first) return [];
  const fix = [`source ${shellQuote(`${scale ?? "/opt/scale"}/bin/scaleenv`)} ${first}`];
  const active = /gfx[0-9a-f]+\b/.exec(install.env.SCALE_ENV ?? libraries ?? "")?.[0];
  if (active && !targets.includes(active)) {
    const summary = `SCALE is set up for ${active}, and this machine has ${[...new Set(targets)].join(" and ")}`;
    return error("scale-target", summary, fix);
  }
  if (!libraries || libraries.includes("/targets/")) return [];
  const summary = `libredscale.so comes from ${libraries} and not from a target's folder, so NVRTC cannot find its compiler`;
  return warning("scale-library-path", summary, fix);
}

export function targetProblems(install: Install): Problem[] {
  const targets = amdGpus(install).map(({ target }) => target);
  return [...overrideProblems(install), ...torchProblems(install, targets), ...scaleProblems(install, targets)];
}
