/** Where ROCm and SCALE are on a machine, and which GPUs its kernel driver has. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { findProgram, type Host, listFolder, searchPath, tryReadText } from "../../host/files.js";

const DEBUG_AGENT = "librocm-debug-agent.so.2";

export function hasKfd({ root }: Host): boolean {
  return existsSync(join(root, "dev/kfd"));
}

export function rocmFolder({ env, root }: Host): string {
  return env.ROCM_PATH || env.ROCM_HOME || join(root, "opt/rocm");
}

export function rocmVersion(host: Host): string | undefined {
  return /^[\d.]+/.exec(tryReadText(rocmFolder(host), ".info/version") ?? "")?.[0];
}

export function findDebugAgent(host: Host): string | undefined {
  const folders = [...searchPath(host.env.LD_LIBRARY_PATH), join(rocmFolder(host), "lib")];
  return folders.map((folder) => join(folder, DEBUG_AGENT)).find(existsSync);
}

/** The folder of SCALE's libraries for the target that this shell uses. */
export function scaleLibraries({ env }: Host): string | undefined {
  return searchPath(env.LD_LIBRARY_PATH).find((folder) => existsSync(join(folder, "libredscale.so")));
}

/** Whether programs here are built or run with SCALE. */
export function isScaleActive(host: Host): boolean {
  return Boolean(host.env.SCALE_ENV || scaleLibraries(host));
}

export function scaleFolder(host: Host): string | undefined {
  const activator = findProgram("scaleenv", host.env);
  const targetOf = /^(.*)\/targets\//.exec(scaleLibraries(host) ?? "")?.[1];
  return targetOf ?? (activator ? dirname(dirname(activator)) : [join(host.root, "opt/scale")].find(existsSync));
}

/** The kernel driver's 90010 is gfx90a. */
export function gfxName(version: number): string {
  const [major, minor, step] = [Math.floor(version / 10000), Math.floor(version / 100) % 100, version % 100];
  return `gfx${major}${minor.toString(16)}${step.toString(16)}`;
}

/** The real targets, whatever `HSA_OVERRIDE_GFX_VERSION` claims. */
export function driverTargets({ root }: Host): string[] {
  const nodes = join(root, "sys/class/kfd/kfd/topology/nodes");
  return listFolder(nodes).flatMap((node) => {
    const version = Number(/^gfx_target_version (\d+)/m.exec(tryReadText(nodes, node, "properties") ?? "")?.[1]);
    return version > 0 ? [gfxName(version)] : [];
  });
}

/** Whether this process, and so a program that it starts, has `ulimit -c 0`, under which ROCr writes no GPU core. */
export function coresAreOff({ root }: Host): boolean {
  return /^Max core file size\s+0\s/m.test(tryReadText(root, "proc/self/limits") ?? "");
}
