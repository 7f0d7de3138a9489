/** Whether a folder will vanish with its container. */
import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { tryReadText } from "../host/files.js";

const LAYERED = /^(?:overlay|aufs|fuse\.fuse-overlayfs)$/;
const MOUNT = /^(?:\S+ ){4}(\S+) .*? - (\S+) /gm;

type Variables = Readonly<NodeJS.ProcessEnv>;

const isPod = (env: Variables): boolean => env.KUBERNETES_SERVICE_HOST !== undefined;

/** A pod's container, or one that we are the first process of, is gone before anyone can act on a late warning. */
export function endsWithProgram(env: Variables): boolean {
  return isPod(env) || process.pid === 1;
}

function mounts(): { point: string; type: string }[] {
  return [...(tryReadText("/proc/self/mountinfo") ?? "").matchAll(MOUNT)].map(([, point = "", type = ""]) => ({
    point: point.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8))),
    type,
  }));
}

function realLocation(folder: string): string {
  try {
    return realpathSync(folder);
  } catch {
    return folder === dirname(folder) ? folder : realLocation(dirname(folder));
  }
}

/** `folder` need not exist yet. */
export function isOnContainerLayer(folder: string, env: Variables): boolean {
  const path = `${realLocation(folder)}/`;
  const all = mounts();
  const root = all.findLast(({ point }) => point === "/");
  const isOnVolume = all.some(({ point }) => point !== "/" && path.startsWith(`${point}/`));
  return root !== undefined && !isOnVolume && (LAYERED.test(root.type) || isPod(env));
}

export function layerWarning(folder: string): string {
  return `${folder} is on the container's own layer, so scenes there are lost with the container; mount a volume and name it with --out or FAULTSCENE_OUT`;
}
