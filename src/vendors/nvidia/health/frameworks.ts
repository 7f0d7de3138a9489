/** Whether the installed frameworks and toolkit suit this driver and these GPUs. */

import { pip, reinstall } from "../../../frameworks/python/requirements.js";
import {
  describeBuild,
  switchTorch,
  type TorchBuild,
  torchBuild,
  wrongTorchBuild,
} from "../../../frameworks/python/torch-build.js";
import { listFolder, searchPath, tryReadText } from "../../../host/files.js";
import { type Distribution, installed, type PythonEnvironment, titleOf } from "../../../host/python-environment.js";
import type { Problem } from "../../../model/doctor.js";
import { error, type Install, warning } from "../../../platform/health.js";
import { compareReleases, releaseOf } from "../../../util/versions.js";
import { FIRST_DRIVER, type NvidiaMachine } from "./machine.js";

const TURING = 75;
const BLACKWELL = 100;

const majorOf = (version: string | undefined): number => releaseOf(version ?? "")[0] ?? Number.NaN;

/** The newest of PyTorch's builds that both the driver and every GPU can run. Those after cu126 drop GPUs before Turing. */
function torchVariant({ driverCuda = "12.8", gpus }: NvidiaMachine): string {
  const architectures = gpus.flatMap(({ architecture }) => architecture ?? []);
  if (majorOf(driverCuda) < 12) return "cu118";
  if (architectures.some((architecture) => architecture < TURING)) return "cu126";
  if (majorOf(driverCuda) >= 13) return "cu130";
  const needsNewer = architectures.some((architecture) => architecture >= BLACKWELL);
  return needsNewer || compareReleases(driverCuda, "12.8") >= 0 ? "cu128" : "cu126";
}

/** A driver runs every minor release of its own major CUDA version, so only a newer major one is a problem. */
function tooNewForDriver(what: string, cuda: string, nvidia: NvidiaMachine, fix: string[]): Problem[] {
  const major = majorOf(cuda);
  if (!(major > majorOf(nvidia.driverCuda))) return [];
  const upgrade = FIRST_DRIVER[major] ? `driver ${FIRST_DRIVER[major]} or later` : `a driver for CUDA ${major}`;
  const summary = `${what} needs CUDA ${cuda}, and driver ${nvidia.driver} runs only up to CUDA ${nvidia.driverCuda}`;
  return error("driver-too-old", summary, [...fix, `# Or keep it, and install ${upgrade}.`]);
}

/** Machine code runs on later GPUs of its own major version, and PTX on any later GPU. */
function runsOn(target: string, architecture: number): boolean {
  const [, kind, number, suffix] = /^(sm|compute)_(\d+)([a-z]?)$/.exec(target) ?? [];
  const built = Number(number);
  if (suffix === "a") return built === architecture;
  const sameFamily = Math.floor(built / 10) === Math.floor(architecture / 10);
  return built <= architecture && (sameFamily || (kind === "compute" && !suffix));
}

function architectureProblems(torch: TorchBuild, nvidia: NvidiaMachine): Problem[] {
  const config = tryReadText(torch.folder, "include/ATen/cuda/CUDAConfig.h") ?? "";
  const targets = [...config.matchAll(/code=((?:sm|compute)_\w+)/g)].map(([, target = ""]) => target);
  const lacking = nvidia.gpus.find(
    ({ architecture }) => architecture && targets.length > 0 && !targets.some((target) => runsOn(target, architecture)),
  );
  if (!lacking) return [];
  const summary = `${titleOf(torch.distribution)} has no code for ${lacking.name} (sm_${lacking.architecture})`;
  const fix = switchTorch(torch, torchVariant(nvidia));
  return error("no-code-for-gpu", summary, fix, [`it was built for ${targets.join(", ")}`]);
}

function toolkitForTorch(torch: TorchBuild, { toolkit }: NvidiaMachine): Problem[] {
  if (!toolkit || !torch.runtimeVersion || majorOf(toolkit) === majorOf(torch.runtimeVersion)) return [];
  const built = `${titleOf(torch.distribution)} is ${describeBuild(torch)}`;
  const summary = `nvcc is from CUDA ${toolkit} and ${built}, so PyTorch will refuse to compile extensions`;
  return warning("toolkit-mismatch", summary, useToolkit(torch.runtimeVersion));
}

function useToolkit(version: string): string[] {
  const [major, minor = 0] = releaseOf(version);
  const home = `/usr/local/cuda-${major}.${minor}`;
  return [`sudo apt-get install cuda-toolkit-${major}-${minor}`, `export CUDA_HOME=${home} PATH=${home}/bin:"$PATH"`];
}

function torchProblems({ python, vendors }: Install, nvidia: NvidiaMachine): Problem[] {
  const torch = torchBuild(python);
  if (torch?.backend === "CPU" || (torch?.backend === "ROCm" && !vendors.includes("amd"))) {
    return installed(python, "torch-npu") ? [] : wrongTorchBuild(torch, "NVIDIA GPU", torchVariant(nvidia));
  }
  if (torch?.backend !== "CUDA") return [];
  const fix = switchTorch(torch, torchVariant(nvidia));
  return [
    ...tooNewForDriver(titleOf(torch.distribution), torch.runtimeVersion ?? "", nvidia, fix),
    ...architectureProblems(torch, nvidia),
    ...toolkitForTorch(torch, nvidia),
  ];
}

/** CuPy and JAX's plugin carry their CUDA version in their names. */
function namedBuildProblems(python: PythonEnvironment, found: Distribution, nvidia: NvidiaMachine): Problem[] {
  const cuda = /^(?:cupy-cuda(\d\d)x|jax-cuda(\d\d)-plugin)$/.exec(found.name)?.slice(1).find(Boolean);
  if (!cuda) return [];
  const major = majorOf(nvidia.driverCuda);
  const replacement = found.name.startsWith("cupy") ? `cupy-cuda${major}x` : `jax[cuda${major}]`;
  return tooNewForDriver(titleOf(found), cuda, nvidia, reinstall(python, [found], replacement));
}

/** Only a warning: other packages bring JAX in to use on the CPU. */
function cpuOnlyJax(python: PythonEnvironment, nvidia: NvidiaMachine): Problem[] {
  const jaxlib = installed(python, "jaxlib");
  const hasPlugin = python.distributions.some(({ name }) => /^jax-(?:cuda|rocm)/.test(name));
  if (!jaxlib || hasPlugin || jaxlib.version.includes("+")) return [];
  const summary = `${titleOf(jaxlib)} has no CUDA plugin, so JAX will run on the CPU`;
  const fix = [pip(python, "install", "--upgrade", `jax[cuda${majorOf(nvidia.driverCuda) >= 13 ? 13 : 12}]`)];
  return warning("cpu-only-build", summary, fix);
}

/** NVIDIA's forward-compatibility package lets an old kernel module run a newer CUDA. */
function usesCompatibilityDriver({ env }: Install): boolean {
  const folders = searchPath(env.LD_LIBRARY_PATH).filter((folder) => folder.includes("compat"));
  return folders.some((folder) => listFolder(folder).includes("libcuda.so.1"));
}

export function frameworkProblems(install: Install, found: NvidiaMachine): Problem[] {
  const { python } = install;
  const nvidia = usesCompatibilityDriver(install) ? { ...found, driverCuda: undefined } : found;
  const ofToolkit = tooNewForDriver(
    "what nvcc builds",
    nvidia.toolkit ?? "",
    nvidia,
    useToolkit(nvidia.driverCuda ?? ""),
  );
  return [
    ...torchProblems(install, nvidia),
    ...(python?.distributions.flatMap((distribution) => namedBuildProblems(python, distribution, nvidia)) ?? []),
    ...(python ? cpuOnlyJax(python, nvidia) : []),
    ...ofToolkit.map((problem): Problem => ({ ...problem, severity: "warning" })),
  ];
}
