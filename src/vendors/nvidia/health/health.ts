import { nativePart } from "../../../host/native.js";
import type { Problem } from "../../../model/doctor.js";
import { factsOf } from "../../../model/facts.js";
import { error, firstLine, type Health, type Install, tally, toolOutput, warning } from "../../../platform/health.js";
import { releaseOf } from "../../../util/versions.js";
import { driverBranch, LEAST_DRIVER } from "../capture/driver-version.js";
import { hasNvidiaDriver } from "../capture/setup.js";
import { errorTools } from "./errors.js";
import { frameworkProblems } from "./frameworks.js";
import { describeNvidia, gpusOnBus, hasDeviceNode, type NvidiaMachine, nvidiaTools } from "./machine.js";

const INJECTION = "CUDA_INJECTION64_PATH";

function driverProblems(install: Install, { driver }: NvidiaMachine): Problem[] {
  const smi = toolOutput(install, "nvidia-smi");
  const evidence = smi ? [`nvidia-smi: ${firstLine(smi.output)}`] : gpusOnBus(install).map((at) => `PCI device ${at}`);
  if (smi?.status !== "failed" && (smi || hasDeviceNode(install))) return [];
  if (smi?.output.includes("Driver/library version mismatch")) {
    const summary = "the loaded NVIDIA kernel module and the driver's libraries are of different releases";
    const fix = ["# The driver was upgraded while it was in use.", "sudo reboot"];
    return error("driver-library-mismatch", summary, fix, evidence);
  }
  if (!driver) {
    const fix = [
      "sudo modprobe nvidia",
      "# If there is no such module (on Ubuntu):",
      "sudo ubuntu-drivers install && sudo reboot",
    ];
    return error("driver-not-working", "the NVIDIA driver is not loaded", fix, evidence);
  }
  if (!smi) {
    const summary = `NVIDIA driver ${driver} is loaded, but there is no /dev/nvidiactl here`;
    const fix = ["sudo nvidia-modprobe -u -c 0", "# For a container: docker run --gpus all …"];
    return error("device-not-visible", summary, fix, evidence);
  }
  const summary = `NVIDIA driver ${driver} is loaded, but nvidia-smi fails`;
  const fix = ["sudo dmesg | faultscene explain -", "# If a container has lost its GPU, restart it."];
  return error("driver-not-working", summary, fix, evidence);
}

function settingProblems({ env }: Install): Problem[] {
  const problems: Problem[] = [];
  const warn = (id: string, variable: string, effect: string) =>
    problems.push(...warning(id, `${variable}=${env[variable]} ${effect}`, [`unset ${variable}`]));
  if (/^(?:-1)?$/.test(env.CUDA_VISIBLE_DEVICES ?? "unset")) {
    warn("devices-hidden", "CUDA_VISIBLE_DEVICES", "hides every GPU");
  }
  if (env[INJECTION]) warn("dump-settings", INJECTION, "loads a tool that turns GPU core dumps off");
  const flags = env.CUDA_COREDUMP_GENERATION_FLAGS ?? "";
  if (flags.includes("skip_abort")) {
    const effect = "lets a program run on after a fault, with calls that report success";
    warn("dump-settings", "CUDA_COREDUMP_GENERATION_FLAGS", effect);
  }
  return problems;
}

/** Asks what `run` itself asks. */
function whyNoProbe({ env }: Install): string | undefined {
  const problem = hasNvidiaDriver(env)
    ? nativePart("cuda", { dryRun: true }).problem
    : "the driver's device file is not here";
  return problem && `There are no buffers, tensor names or launching lines: the probe is missing, as ${problem}.`;
}

function lossToOldDriver({ env, root }: Install, { driver }: NvidiaMachine): string | undefined {
  const [loaded = 0] = releaseOf(driver ?? "");
  const branch = Math.max(loaded, driverBranch(env, root) ?? 0);
  if (branch === 0 || branch >= LEAST_DRIVER) return undefined;
  return `Driver ${branch} is older than ${LEAST_DRIVER}, the least that gives a full report. A fault's kernel and Python line are named; its arguments, buffers, device line and cause are not.`;
}

export const nvidiaHealth: Health = {
  vendor: "nvidia",
  tools: (host) => [...nvidiaTools(host), ...errorTools(host)],
  isPresent: (machine) =>
    describeNvidia(machine).gpus.length > 0 ||
    gpusOnBus(machine).length > 0 ||
    hasDeviceNode(machine) ||
    /version mismatch/.test(toolOutput(machine, "nvidia-smi")?.output ?? ""),
  facts(machine) {
    const { gpus, driver, driverCuda, toolkit } = describeNvidia(machine);
    return factsOf({
      "NVIDIA GPUs": tally(
        gpus.map(({ name, architecture }) => (architecture ? `${name} (sm_${architecture})` : name)),
      ),
      "NVIDIA driver": driver && `${driver}${driverCuda ? `, for CUDA up to ${driverCuda}` : ""}`,
      "CUDA toolkit": toolkit,
    });
  },
  problems(install) {
    if (!install.vendors.includes("nvidia")) return [];
    const nvidia = describeNvidia(install);
    return [...driverProblems(install, nvidia), ...frameworkProblems(install, nvidia), ...settingProblems(install)];
  },
  capture(install) {
    const nvidia = describeNvidia(install);
    if (driverProblems(install, nvidia).length > 0) return { limits: ["The driver does not work."] };
    const noCore = install.env[INJECTION] && `${INJECTION} turns cores off, so there is no line, thread or register.`;
    const noProbe = whyNoProbe(install);
    const exclusive =
      nvidia.gpus.some(({ computeMode }) => computeMode === "Exclusive_Process") &&
      "A GPU is in exclusive-process mode, which keeps out the second process that saves buffers: `sudo nvidia-smi -c DEFAULT`.";
    const old = lossToOldDriver(install, nvidia);
    const level = noCore ? undefined : noProbe || exclusive || old ? "brief" : "detail";
    return { level, limits: [noCore, noProbe, exclusive, old].flatMap((limit) => limit || []) };
  },
};
