/** The GPUs, the driver and the toolkit of a machine: from nvidia-smi where it answers, and from files otherwise. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Host, listFolder, pciAccelerators, tryReadText } from "../../../host/files.js";
import { type Machine, type Tool, toolOutput } from "../../../platform/health.js";
import { releaseOf } from "../../../util/versions.js";

const NVIDIA = "0x10de";
const QUERY_ROW = /^([^,|\n]+), (\d+\.\d+), (\w+)\r?$/gm;
const TABLE_ROW = /^\|\s+\d+\s+(\S.*?)\s+(?:On|Off|WDDM|TCC)\s*\|/gm;
/** The first driver branch of each major CUDA release, from NVIDIA's CUDA compatibility guide. */
export const FIRST_DRIVER: Record<number, number> = { 11: 450, 12: 525, 13: 580 };

export interface Gpu {
  name: string;
  /** 90 for compute capability 9.0. */
  architecture?: number;
  computeMode?: string;
}

export interface NvidiaMachine {
  gpus: Gpu[];
  /** The loaded kernel module's version. */
  driver?: string;
  /** The newest CUDA that the driver runs: "12.8", or only "12" where nvidia-smi gave no answer. */
  driverCuda?: string;
  /** nvcc's release. */
  toolkit?: string;
}

export function nvidiaTools({ env, root }: Host): Tool[] {
  const query = ["--query-gpu=name,compute_cap,compute_mode", "--format=csv,noheader"];
  const toolkit = env.CUDA_HOME ?? env.CUDA_PATH ?? join(root, "usr/local/cuda");
  return [
    { program: "nvidia-smi" },
    { program: "nvidia-smi", name: "nvidia-smi-query", args: query },
    { program: "nvcc", args: ["--version"], folders: [join(toolkit, "bin")] },
  ];
}

function gpusOf(machine: Machine): Gpu[] {
  const rows = (name: string, row: RegExp) => [...(toolOutput(machine, name)?.output ?? "").matchAll(row)];
  const queried = rows("nvidia-smi-query", QUERY_ROW).map(([, name = "", capability, computeMode]) => ({
    name,
    architecture: Math.round(Number(capability) * 10),
    computeMode,
  }));
  const listed = rows("nvidia-smi", TABLE_ROW).map(([, name = ""]) => ({ name }));
  const folder = join(machine.root, "proc/driver/nvidia/gpus");
  const loaded = listFolder(folder).map((address) => ({
    name: /^Model:\s*(.+)/m.exec(tryReadText(folder, address, "information") ?? "")?.[1] ?? "NVIDIA GPU",
  }));
  return [queried, listed].find((gpus) => gpus.length > 0) ?? loaded;
}

export function describeNvidia(machine: Machine): NvidiaMachine {
  const banner = toolOutput(machine, "nvidia-smi")?.output ?? "";
  const module = tryReadText(machine.root, "proc/driver/nvidia/version") ?? "";
  const driver = (/(?:Driver|KMD) Version: *([\d.]+)/.exec(banner) ?? /^NVRM.*?\s(\d{3}\.[\d.]+)\s/.exec(module))?.[1];
  const [branch = 0] = releaseOf(driver ?? "");
  const byBranch = Object.entries(FIRST_DRIVER).findLast(([, first]) => branch >= first)?.[0];
  return {
    gpus: gpusOf(machine),
    driver,
    driverCuda: /CUDA (?:UMD )?Version: *([\d.]+)/.exec(banner)?.[1] ?? byBranch,
    // SCALE's nvcc claims a CUDA release too.
    toolkit: machine.env.SCALE_ENV
      ? undefined
      : /release ([\d.]+)/.exec(toolOutput(machine, "nvcc")?.output ?? "")?.[1],
  };
}

export function gpusOnBus(host: Host): string[] {
  return pciAccelerators(host, NVIDIA);
}

/** Linux, WSL and Jetson each have their own. */
export function hasDeviceNode({ root }: Host): boolean {
  return ["dev/nvidiactl", "usr/lib/wsl/lib/libcuda.so", "dev/nvhost-gpu"].some((path) => existsSync(join(root, path)));
}
