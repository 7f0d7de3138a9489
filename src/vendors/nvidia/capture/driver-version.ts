/** Which release of the driver's library a program will load, found without loading it. */
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { tryReadText } from "../../../host/files.js";

const LIBRARY = "libcuda.so.1";

/** The first branch with `cuFuncGetParamInfo`, through which the probe reads a kernel's arguments. */
export const LEAST_DRIVER = 550;

/** The link leads to a file such as libcuda.so.550.163.01. */
function branchOf(link: string): number | undefined {
  const digits = existsSync(link) ? /\.so\.(\d{3,})\.[\d.]+$/.exec(realpathSync(link))?.[1] : undefined;
  return digits ? Number(digits) : undefined;
}

function inLoaderCache(root: string): string[] {
  const path = join(root, "etc/ld.so.cache");
  const cache = existsSync(path) ? readFileSync(path, "latin1") : "";
  return cache.split("\0").filter((entry) => entry.startsWith("/") && entry.endsWith(`/${LIBRARY}`));
}

/** 550 for 550.163.01. A container's forward-compatible library is newer than the kernel's module, and comes first. */
export function driverBranch(env: Readonly<NodeJS.ProcessEnv>, root = "/"): number | undefined {
  const folders = (env.LD_LIBRARY_PATH ?? "").split(delimiter).filter(Boolean);
  const chosen = folders.map((folder) => join(folder, LIBRARY)).find(existsSync);
  const branches = (chosen ? [chosen] : inLoaderCache(root)).flatMap((link) => branchOf(link) ?? []);
  if (branches.length > 0) return Math.max(...branches);
  return (
    Number(/^NVRM.*?\s(\d{3})\.[\d.]+\s/.exec(tryReadText(root, "proc/driver/nvidia/version") ?? "")?.[1]) || undefined
  );
}
