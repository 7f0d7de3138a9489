/** Whether PyTorch, torch_npu, Triton-Ascend and CANN belong together. */

import { pip, requirementsOf } from "../../../frameworks/python/requirements.js";
import { installed, type PythonEnvironment, titleOf } from "../../../host/python-environment.js";
import type { Problem } from "../../../model/doctor.js";
import { error, type Install, warning } from "../../../platform/health.js";
import { compareReleases, releaseOf } from "../../../util/versions.js";
import { findCann } from "./machine.js";

/** The releases that their makers tested with each CANN. From torch_npu's and vllm-ascend's compatibility tables. */
const TESTED: Record<string, Record<string, string[]>> = {
  "8.5": { "torch-npu": ["2.7.1.post2", "2.8.0.post2", "2.9.0"], "triton-ascend": ["3.2.0"] },
  "9.0": {
    "torch-npu": ["2.7.1.post4", "2.8.0.post4", "2.9.0.post2", "2.10.0", "2.10.0.post2"],
    "triton-ascend": ["3.2.1"],
  },
  "9.1": {
    "torch-npu": ["2.7.1.post8", "2.9.0.post6", "2.10.0.post4", "2.11.0", "2.12.0"],
    "triton-ascend": ["3.2.2"],
  },
};

/** Speaks only of a release that the tables pair with another CANN: one that they lack may be newer than they are. */
function untestedPair(python: PythonEnvironment, name: string, cann: string): Problem[] {
  const found = installed(python, name);
  const tested = TESTED[releaseOf(cann).slice(0, 2).join(".")]?.[name] ?? [];
  const [meantFor] = Object.entries(TESTED).find(([, sets]) => sets[name]?.includes(found?.version ?? "")) ?? [];
  if (!found || !meantFor || tested.includes(found.version)) return [];
  const sameTorch = (version: string) => name !== "torch-npu" || compareReleases(version, found.version) === 0;
  const replacement = tested.find(sameTorch);
  const summary = `${titleOf(found)} was tested with CANN ${meantFor}, and this is CANN ${cann}`;
  const evidence = tested.length > 0 ? [`tested with this CANN: ${name} ${tested.join(", ")}`] : [];
  const fix = replacement
    ? pip(python, "install", `${name}==${replacement}`)
    : `# Install CANN ${meantFor} from https://www.hiascend.com/cann/download, and source its set_env.sh.`;
  return warning("cann-version-mismatch", summary, [fix], evidence);
}

function torchProblems(python: PythonEnvironment, hasNpu: boolean): Problem[] {
  const [torch, npu] = [installed(python, "torch"), installed(python, "torch-npu")];
  if (!torch) return [];
  const release = releaseOf(torch.version).join(".");
  const fix = [pip(python, "install", `torch-npu==${release}.*`)];
  if (!npu) {
    const summary = `${titleOf(torch)} cannot use this machine's NPUs without torch-npu`;
    return hasNpu ? error("torch-npu-missing", summary, fix) : [];
  }
  // A declared pin is checked with every other package's.
  const declaresPin = requirementsOf(python, npu).some(({ name, range }) => name === "torch" && range);
  if (declaresPin || compareReleases(torch.version, npu.version) === 0) return [];
  const summary = `${titleOf(npu)} does not go with ${titleOf(torch)}: their first three numbers must be equal`;
  return error("version-mismatch", summary, fix);
}

export function frameworkProblems(install: Install): Problem[] {
  const { python, vendors } = install;
  if (!python) return [];
  const cann = findCann(install)?.version;
  return [
    ...torchProblems(python, vendors.includes("ascend")),
    ...(cann ? ["torch-npu", "triton-ascend"].flatMap((name) => untestedPair(python, name, cann)) : []),
  ];
}
