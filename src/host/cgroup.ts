/** Counts the processes that the kernel kills in this process's memory cgroup, of version 1 or 2. */
import { dirname, join } from "node:path";
import { tryReadText } from "./files.js";

/** As the kernel's Documentation/admin-guide/cgroup-v1/memory.rst and cgroup-v2.rst name them. */
const VERSIONS = [
  {
    line: /^\d+:(?:\w+,)*memory(?:,\w+)*:(.*)$/m,
    mount: "sys/fs/cgroup/memory",
    kills: "memory.oom_control",
    limit: "memory.limit_in_bytes",
    hits: (folder: string) => Number(tryReadText(folder, "memory.failcnt")),
  },
  {
    line: /^0::(.*)$/m,
    mount: "sys/fs/cgroup",
    kills: "memory.events",
    limit: "memory.max",
    // The file that is not local counts the limits of the cgroups below too.
    hits: (folder: string) => counter(folder, "memory.events.local", "oom"),
  },
];
/** Version 1 writes "no limit" as a number near 2^63. */
const NO_LIMIT = 2 ** 53;

function counter(folder: string, file: string, name: string): number {
  return Number(new RegExp(`^${name} (\\d+)$`, "m").exec(tryReadText(folder, file) ?? "")?.[1]);
}

function readCgroup(root: string): { kills: number; limits: { bytes: number; hits: number }[] } {
  const listed = tryReadText(root, "proc/self/cgroup") ?? "";
  for (const { line, mount, kills, limit, hits } of VERSIONS) {
    const path = line.exec(listed)?.[1];
    if (path === undefined) continue;
    const folders = [join(root, mount, path)];
    for (let up = path; up !== dirname(up); up = dirname(up)) folders.push(join(root, mount, dirname(up)));
    // A container may have its own cgroup mounted as the top, under the host's name for it.
    const counts = folders.map((folder) => counter(folder, kills, "oom_kill"));
    const limits = folders.map((folder) => ({ bytes: Number(tryReadText(folder, limit)), hits: hits(folder) }));
    return { kills: counts.find((count) => !Number.isNaN(count)) ?? Number.NaN, limits };
  }
  return { kills: Number.NaN, limits: [] };
}

export class OomKills {
  readonly #before: ReturnType<typeof readCgroup>;

  constructor(private readonly root = "/") {
    this.#before = readCgroup(root);
  }

  /** Since this was made, if there were any. `reachedLimit` is the lowest limit that was met meanwhile. */
  since(): { kills: number; reachedLimit?: number } | undefined {
    const now = readCgroup(this.root);
    const kills = now.kills - this.#before.kills;
    const reached = now.limits
      .filter(({ bytes, hits }, at) => bytes < NO_LIMIT && hits > (this.#before.limits[at]?.hits ?? Number.NaN))
      .map(({ bytes }) => bytes);
    return kills > 0 ? { kills, ...(reached.length > 0 && { reachedLimit: Math.min(...reached) }) } : undefined;
  }
}
