/** What the installed PyTorch was built for, read from its files as text. */
import { join } from "node:path";
import { tryReadText } from "../../host/files.js";
import { type Distribution, installed, type PythonEnvironment, titleOf } from "../../host/python-environment.js";
import type { Problem } from "../../model/doctor.js";
import { error } from "../../platform/health.js";
import { reinstall } from "./requirements.js";

export interface TorchBuild {
  python: PythonEnvironment;
  distribution: Distribution;
  folder: string;
  /** Absent where the files do not say. */
  backend?: "CUDA" | "ROCm" | "XPU" | "CPU";
  /** Of CUDA or ROCm. */
  runtimeVersion?: string;
}

type BuildTarget = Pick<TorchBuild, "backend" | "runtimeVersion">;

function targetInModule(text: string): BuildTarget | undefined {
  const field = (name: string) => new RegExp(`^${name}\\b[^=\\n]*= *(None|['"]([^'"]*)['"])`, "m").exec(text);
  const [hip, cuda] = [field("hip"), field("cuda")];
  if (hip?.[2]) return { backend: "ROCm", runtimeVersion: hip[2] };
  if (cuda?.[2]) return { backend: "CUDA", runtimeVersion: cuda[2] };
  if (field("xpu")?.[2]) return { backend: "XPU" };
  return cuda ? { backend: "CPU" } : undefined;
}

function targetInVersion(version: string): BuildTarget {
  const [, cudaMajor, cudaMinor, rocm, cpu] = /\+(?:cu(\d+)(\d)|rocm([\d.]*\d)|(cpu))/.exec(version) ?? [];
  if (cudaMajor) return { backend: "CUDA", runtimeVersion: `${cudaMajor}.${cudaMinor}` };
  if (rocm) return { backend: "ROCm", runtimeVersion: rocm };
  return cpu ? { backend: "CPU" } : {};
}

export function torchBuild(python: PythonEnvironment | undefined): TorchBuild | undefined {
  const distribution = installed(python, "torch");
  if (!python || !distribution) return undefined;
  const folder = join(distribution.site, "torch");
  const target = targetInModule(tryReadText(folder, "version.py") ?? "") ?? targetInVersion(distribution.version);
  return { python, distribution, folder, ...target };
}

/** "a CUDA 12.8 build", "a CPU-only build". */
export function describeBuild({ backend, runtimeVersion }: TorchBuild): string {
  return `a ${backend === "CPU" ? "CPU-only" : [backend, runtimeVersion].filter(Boolean).join(" ")} build`;
}

/** Commands that put PyTorch's build for `variant` ("cu128", "rocm6.4") in the place of this one. */
export function switchTorch({ python }: TorchBuild, variant: string): string[] {
  const family = ["torch", "torchvision", "torchaudio"].flatMap((name) => installed(python, name) ?? []);
  const index = `https://download.pytorch.org/whl/${variant}`;
  return reinstall(python, family, ...family.map(({ name }) => name), "--index-url", index);
}

export function wrongTorchBuild(torch: TorchBuild, hardware: string, variant: string, report = error): Problem[] {
  const id = torch.backend === "CPU" ? "cpu-only-build" : "wrong-vendor-build";
  const summary = `${titleOf(torch.distribution)} is ${describeBuild(torch)}, which cannot use this machine's ${hardware}`;
  return report(id, summary, switchTorch(torch, variant), [`installed in ${torch.folder}`]);
}
