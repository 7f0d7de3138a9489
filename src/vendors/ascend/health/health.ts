import { constants } from "node:fs";
import { machine as processor } from "node:os";
import { join } from "node:path";
import { isAccessible } from "../../../host/files.js";
import type { Problem } from "../../../model/doctor.js";
import { factsOf } from "../../../model/facts.js";
import { error, firstLine, type Health, type Install, tally, toolOutput, warning } from "../../../platform/health.js";
import { shellQuote } from "../../../util/shell.js";
import { dumpSettings } from "../capture/dump-settings.js";
import { productOf } from "../products.js";
import { frameworkProblems } from "./frameworks.js";
import { driverVersion, findCann, npuDevices, npuSmi, npusOnBus } from "./machine.js";
import type { NpuChip } from "./npu-smi.js";
import { tritonAscendProblems } from "./triton-ascend.js";

const DOCKER_DEVICES =
  "--device /dev/davinci0 --device /dev/davinci_manager --device /dev/devmm_svm --device /dev/hisi_hdc";

function driverProblems(install: Install): Problem[] {
  const smi = toolOutput(install, "npu-smi");
  const devices = npuDevices(install).map((name) => join(install.root, "dev", name));
  if (npuSmi(install).chips.length > 0) return [];
  const [device] = devices;
  if (device && !devices.some((path) => isAccessible(path, constants.R_OK | constants.W_OK))) {
    const fix = [`sudo usermod -aG "$(stat -c %G ${shellQuote(device)})" "$USER"`, "# Then log in again."];
    return error("device-permission", `this user may not open ${device}`, fix);
  }
  if (device && smi?.status !== "failed") return [];
  const evidence = smi ? `npu-smi: ${firstLine(smi.output)}` : "there is no /dev/davinci device and no npu-smi";
  const fix = [
    "# On the host, install the driver for this product:",
    "sudo sh Ascend-hdk-*-npu-driver_*.run --full --install-for-all && sudo reboot",
    `# For a container, which must be the NPU's only one: docker run ${DOCKER_DEVICES} -v /usr/local/Ascend/driver:/usr/local/Ascend/driver …`,
  ];
  return error("driver-not-working", "an Ascend NPU is here, but its driver does not answer", fix, [evidence]);
}

function chipProblem({ npu, chip, health }: NpuChip): Problem[] {
  if (health === "OK") return [];
  const summary = `npu-smi gives the health of NPU ${npu}, chip ${chip}, as ${health}`;
  return (health === "Warning" ? warning : error)("device-unhealthy", summary, [
    "# Read the error code, and keep jobs off the chip until it is cleared:",
    `npu-smi info -t health -i ${npu} -c ${chip}`,
  ]);
}

function cannProblems(install: Install): Problem[] {
  const cann = findCann(install);
  const installCann = `sh Ascend-cann-toolkit_*_linux-${processor()}.run --install`;
  if (!cann) return error("cann-missing", "no CANN toolkit is sourced, or in its usual folders", [installCann]);
  const evidence = [`CANN is in ${cann.home}`];
  if (cann.processor && cann.processor !== processor()) {
    const summary = `CANN is built for ${cann.processor}, and this machine is ${processor()}`;
    return error("wrong-processor", summary, [installCann], evidence);
  }
  const fix = [`source ${shellQuote(cann.setEnv)}`];
  return cann.active ? [] : error("cann-not-sourced", "CANN's environment is not set in this shell", fix, evidence);
}

function dumpProblems({ env }: Install): Problem[] {
  return dumpSettings(env, process.cwd()).conflicts.flatMap((conflict) => {
    // The variable to unset is the one that is overridden, or else the one that the text starts with.
    const loser = /overrides (\w+)/.exec(conflict)?.[1] ?? /^\w+/.exec(conflict)?.[0];
    return warning("dump-settings", conflict.replace(/\.$/, ""), [`unset ${loser}`]);
  });
}

export const ascendHealth: Health = {
  vendor: "ascend",
  tools: () => [{ program: "npu-smi", args: ["info"], folders: ["/usr/local/sbin", "/usr/local/bin"] }],
  isPresent: (machine) =>
    [npuSmi(machine).chips, npuDevices(machine), npusOnBus(machine)].some((list) => list.length > 0),
  facts: (machine) =>
    factsOf({
      "Ascend NPUs": tally(npuSmi(machine).chips.map(({ name }) => name)),
      "Ascend driver": driverVersion(machine),
      CANN: findCann(machine)?.version,
    }),
  problems: (install) => [
    ...(install.vendors.includes("ascend")
      ? [...driverProblems(install), ...npuSmi(install).chips.flatMap(chipProblem), ...cannProblems(install)]
      : []),
    ...tritonAscendProblems(install),
    ...frameworkProblems(install),
    ...dumpProblems(install),
  ],
  capture(install) {
    const own = dumpSettings(install.env, process.cwd()).dumps;
    if (own) return { level: own.level, limits: [`${own.enabledBy} is set, and decides the level.`] };
    const product = productOf(npuSmi(install).chips[0]?.name ?? "");
    if (product?.detail) return { level: "detail", limits: [] };
    const here = product ? `this is ${product.name}` : "npu-smi did not name this product";
    return { level: "norm", limits: [`\`detail\` needs an Atlas A2 or A3, and ${here}.`] };
  },
};
