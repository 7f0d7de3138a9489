/** Saves a scene when a device's memory or the host's has run out, and that has ended the program or a test. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileSource, readAll } from "../../../formats/bytes.js";
import { OomKills } from "../../../host/cgroup.js";
import { searchPath } from "../../../host/files.js";
import type { Exit } from "../../../model/manifest.js";
import type { CaptureSetup, Run } from "../../../platform/capture.js";
import { Outbox, RECORD_FILE } from "../outbox.js";

const DEVICE_FILES = ["/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/davinci_manager"];
const KILLED_BY_SHELL = 137;
/** As shells, torchrun, multiprocessing, PyTorch's loader, Open MPI and Slurm tell of a child's SIGKILL. */
const CHILD_KILLED = /\bKilled\b|SIGKILL|(?:exit ?code|return ?code|status)\W{0,6}-9\b|signal:? 9\b|oom[-_]kill/i;

function hasDevice(env: Run["env"]): boolean {
  const drivers = searchPath(env.LD_LIBRARY_PATH).map((folder) => join(folder, "libcuda.so.1"));
  return [...DEVICE_FILES, ...drivers].some(existsSync);
}

/** Ranks that run one program run out alike, so only the first gets a scene. */
async function saveDeviceScene(run: Run, outbox: Outbox, pid?: number): Promise<void> {
  const folders = outbox.posted("ended").filter((folder) => pid === undefined || folder.endsWith(`-${pid}.ended`));
  if (!folders[0]) return;
  try {
    const [{ readDeviceRecord }, { deviceFinding }] = await Promise.all([
      import("./record.js"),
      import("./finding.js"),
    ]);
    const path = join(folders[0], RECORD_FILE);
    const record = readDeviceRecord(fileSource(path));
    const scene = outbox.startScene(record.sender, deviceFinding(record).vendor, "out-of-memory");
    scene.move({ path: `memory/${RECORD_FILE}`, role: "python", share: "data" }, path);
    await run.finishScene(scene);
  } finally {
    for (const folder of folders) outbox.discard(folder);
  }
}

/** The cgroup may hold other programs, so a process of this one must be seen to have been killed. */
function wasKilled(run: Run, { signal, code }: Exit): boolean {
  return (
    signal === "SIGKILL" || code === KILLED_BY_SHELL || CHILD_KILLED.test(readAll(run.output()).toString("latin1"))
  );
}

async function saveHostScene(run: Run, kills: OomKills, exit: Exit): Promise<void> {
  const since = kills.since();
  if (!since || !wasKilled(run, exit)) return;
  const scene = run.startScene({ vendor: "none", label: "out-of-memory" });
  const record = JSON.stringify({ faultsceneOomKill: 1, ...since });
  scene.write({ path: "memory/cgroup.json", role: "metadata", share: "symbols" }, record);
  await run.finishScene(scene);
}

export const armMemory: CaptureSetup = async (run) => {
  const kills = new OomKills();
  const outbox = run.settings.probe && hasDevice(run.env) ? new Outbox(run, "memory") : undefined;
  return {
    ...(outbox && { env: { FAULTSCENE_MEMORY_SETTINGS: outbox.settings() }, pythonHooks: ["out_of_memory"] }),
    onFailure: async (pid) => outbox && saveDeviceScene(run, outbox, pid),
    async finish({ exit, logFindings }) {
      // A search for the largest batch lets its children run out, and may later fail of something else.
      if (exit.code === 0) return;
      const mayBeCause = logFindings.length === 0 || logFindings.some(({ category }) => category === "out-of-memory");
      if (outbox && mayBeCause) await saveDeviceScene(run, outbox);
      await saveHostScene(run, kills, exit);
    },
  };
};
