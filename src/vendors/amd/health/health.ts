import { constants } from "node:fs";
import { join } from "node:path";
import { torchBuild } from "../../../frameworks/python/torch-build.js";
import { isAccessible, pciAccelerators } from "../../../host/files.js";
import type { Problem } from "../../../model/doctor.js";
import { factsOf } from "../../../model/facts.js";
import { error, firstLine, type Health, type Install, tally, toolOutput, warning } from "../../../platform/health.js";
import { coresAreOff, findDebugAgent, hasKfd, isScaleActive, rocmVersion, scaleFolder } from "../installation.js";
import { amdGpus, amdTools, openedGpus } from "./machine.js";
import { targetProblems } from "./targets.js";

const AMD = "0x1002";
const NO_BUFFERS = "ROCm lets no other process read a faulted program's memory, so tensors are not saved at any level.";

/** Many machines have an AMD GPU only to drive a screen. */
function isForCompute(install: Install): boolean {
  return Boolean(rocmVersion(install) || scaleFolder(install) || torchBuild(install.python)?.backend === "ROCm");
}

function driverProblems(install: Install): Problem[] {
  if (openedGpus(install).length > 0 || !isForCompute(install)) return [];
  const failed = ["rocminfo", "scaleinfo"]
    .map((name) => toolOutput(install, name))
    .find((tool) => tool?.status === "failed");
  const evidence = failed ? [`${failed.name}: ${firstLine(failed.output)}`] : [];
  if (!hasKfd(install)) {
    const container = "# For a container: docker run --device /dev/kfd --device /dev/dri --group-add video …";
    const fix = ["sudo modprobe amdgpu", container];
    return error("driver-not-working", "an AMD GPU is here, but /dev/kfd is not", fix, evidence);
  }
  if (!isAccessible(join(install.root, "dev/kfd"), constants.R_OK | constants.W_OK)) {
    const fix = ['sudo usermod -aG render,video "$USER"', "# Then log in again."];
    return error("device-permission", "this user may not open /dev/kfd", fix, evidence);
  }
  if (!failed) return [];
  const summary = `${failed.name} cannot open the GPU: the kernel module may be too old, or the GPU unsupported`;
  return error("driver-not-working", summary, ["sudo amdgpu-install --usecase=dkms && sudo reboot"], evidence);
}

function settingProblems({ env }: Install): Problem[] {
  const problems: Problem[] = [];
  const warn = (id: string, summary: string, variable: string) =>
    problems.push(...warning(id, summary, [`unset ${variable}`]));
  for (const variable of ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]) {
    if (env[variable] === "-1") warn("devices-hidden", `${variable}=-1 hides every GPU`, variable);
  }
  if (env.HSA_COREDUMP_PATTERN && env.HSA_DISABLE_COREDUMP_ON_EXCEPTION === "1") {
    const variable = "HSA_DISABLE_COREDUMP_ON_EXCEPTION";
    warn("dump-settings", `${variable} overrides HSA_COREDUMP_PATTERN: no GPU core is written`, variable);
  } else if (env.HSA_COREDUMP_PATTERN && env.HSA_TOOLS_LIB?.includes("debug-agent")) {
    const summary = "the debug agent in HSA_TOOLS_LIB takes the debug interface, so HSA_COREDUMP_PATTERN gets no core";
    warn("dump-settings", summary, "HSA_COREDUMP_PATTERN");
  }
  return problems;
}

export const amdHealth: Health = {
  vendor: "amd",
  tools: amdTools,
  isPresent: (machine) => amdGpus(machine).length > 0 || hasKfd(machine) || pciAccelerators(machine, AMD).length > 0,
  facts: (machine) =>
    factsOf({
      "AMD GPUs": tally(amdGpus(machine).map(({ name, target }) => (name ? `${name} (${target})` : target))),
      ROCm: rocmVersion(machine),
      SCALE: scaleFolder(machine) && (isScaleActive(machine) ? "active" : "installed, not active in this shell"),
    }),
  problems: (install) =>
    install.vendors.includes("amd")
      ? [...driverProblems(install), ...targetProblems(install), ...settingProblems(install)]
      : [],
  capture(install) {
    if (driverProblems(install).length > 0) return { limits: ["The driver does not work."] };
    if (findDebugAgent(install) || isScaleActive(install)) return { level: "detail", limits: [NO_BUFFERS] };
    const agent = "Kernel, line and registers need ROCm's debug agent: `sudo apt-get install rocm-debug-agent`.";
    const cores = coresAreOff(install) ? ["A GPU core needs `ulimit -c unlimited`."] : [];
    return { level: cores.length > 0 ? undefined : "brief", limits: [agent, ...cores, NO_BUFFERS] };
  },
};
