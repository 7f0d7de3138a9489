/** Finds the plogs, dumps and kernel files that a run has left. */
import { statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { listFolder } from "../../../host/files.js";
import type { AiCoreFault } from "../dump/fault.js";

export interface CannFile {
  path: string;
  /** Its place in the scene, which is its place under CANN's own folder. */
  name: string;
  bytes: number;
  isNew: boolean;
}

export interface Plog extends CannFile {
  pid: number;
}

const LOG_NAME = /^(?:plog|device)-(\d+)_\d+\.log$/;
const KERNEL_FILE = /(?:_host)?\.(?:o|json)$/;
const DUMP_FOLDER = /^(.*)\/extra-info\/data-dump\/\d+$/;
/** File times come from a coarser clock than ours, or from a file server's. */
const CLOCK_SLACK_MS = 100;

/** The files that lie `depth` folders below `folder`. */
function filesUnder(root: string, folder: string, depth: number, since: Date): CannFile[] {
  return listFolder(folder).flatMap((entry) => {
    const path = join(folder, entry);
    if (depth > 0) return filesUnder(root, path, depth - 1, since);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) return [];
    return {
      path,
      name: relative(root, path),
      bytes: stats.size,
      isNew: stats.ctimeMs >= since.getTime() - CLOCK_SLACK_MS,
    };
  });
}

export function newPlogs(root: string, since: Date): Plog[] {
  return ["debug", "run", ""]
    .flatMap((kind) => filesUnder(root, join(root, kind), 1, since))
    .filter(({ path, isNew }) => isNew && LOG_NAME.test(basename(path)))
    .map((file) => ({ ...file, pid: Number(LOG_NAME.exec(basename(file.path))?.[1]) }));
}

export function isKernelFile({ path }: CannFile): boolean {
  return KERNEL_FILE.test(path);
}

/** The folders that the logs name: a launch script may have set its own. */
export function dumpRootsIn(faults: AiCoreFault[], cwd: string): string[] {
  return faults.flatMap(({ dumpPath }) => (dumpPath && DUMP_FOLDER.exec(dirname(resolve(cwd, dumpPath)))?.[1]) || []);
}

/** New dumps, and the failing kernels' files, which CANN does not write again if an earlier run has. */
export function dumpFiles(root: string, since: Date, faults: AiCoreFault[]): CannFile[] {
  const names = faults.flatMap(({ kernel, alias }) => [kernel, alias]);
  const isOfFault = (file: CannFile) =>
    isKernelFile(file) && names.some((name) => name?.startsWith(basename(file.path).replace(KERNEL_FILE, "")));
  const dumps = filesUnder(root, join(root, "extra-info", "data-dump"), 1, since);
  const compiled = [0, 1].flatMap((depth) => filesUnder(root, join(root, "extra-info", "ops"), depth, since));
  return [...dumps.filter((file) => file.isNew || isOfFault(file)), ...compiled.filter(isOfFault)];
}
