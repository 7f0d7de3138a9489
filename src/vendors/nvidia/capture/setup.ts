/** Arms the probe, or under `abort` NVIDIA's core dumps too, and saves a scene for each process that faults. */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { delimiter, join } from "node:path";
import { type Built, nativePart } from "../../../host/native.js";
import type { Category } from "../../../model/report.js";
import type { CaptureSetup, Run } from "../../../platform/capture.js";
import { messageOf } from "../../../util/errors.js";
import { Cores } from "./cores.js";
import { CaptureQueue } from "./queue.js";
import { whyNoCore, whyNoProbe } from "./why.js";

/** Each capture may start a process with a CUDA context. With many more, the pings to the held processes would be late. */
const CAPTURES_AT_ONCE = 8;
const DEVICE_FILES = ["/dev/nvidiactl", "/dev/dxg"];
const KERNEL_FAULTS: Category[] = [
  "memory-fault",
  "misaligned-address",
  "illegal-instruction",
  "device-assert",
  "trap",
];

export function hasNvidiaDriver(env: Readonly<NodeJS.ProcessEnv>): boolean {
  const libraries = (env.LD_LIBRARY_PATH ?? "").split(delimiter).map((folder) => join(folder, "libcuda.so.1"));
  return [...DEVICE_FILES, ...libraries].some(existsSync);
}

/** Each process that the probe holds connects once. */
async function listen(run: Run, probePath: string, socketPath: string, captures: Promise<void>[]): Promise<Server> {
  const newQueue = () => new CaptureQueue(CAPTURES_AT_ONCE, () => captures.length);
  const [holds, replays] = [newQueue(), newQueue()];
  const server = createServer((socket) => {
    socket.on("error", () => {});
    const capture = async (): Promise<void> => {
      const [{ HeldProcess }, { FaultCapture }] = await Promise.all([import("./held.js"), import("./fault.js")]);
      const held = new HeldProcess(socket);
      try {
        await new FaultCapture(run, held, await held.record(), probePath).save(holds, replays);
      } finally {
        held.release();
      }
    };
    captures.push(capture().catch((error: unknown) => run.tell(`saving a scene failed: ${messageOf(error)}`)));
  });
  await once(server.listen(socketPath), "listening");
  return server;
}

function warningsFor({ settings, env }: Run, cores: Cores, probe: Built | undefined): string[] {
  return [
    probe?.problem && `there will be no launches or buffers: the probe is missing, as ${probe.problem}`,
    settings.hangSeconds && !settings.probe && "--hang needs the probe, so it is off",
    settings.guard && !probe?.path && "--guard needs the probe and an NVIDIA driver, so it is off",
    cores.areArmed && env.CUDA_COREDUMP_FILE && "CUDA_COREDUMP_FILE is set aside: cores go into the scene",
  ].filter((warning) => typeof warning === "string" && warning !== "") as string[];
}

export const setUpCapture: CaptureSetup = async (run) => {
  if (process.platform !== "linux") return undefined;
  // Cores are armed even with no GPU here, since a launcher may start the program on another node.
  const cores = new Cores(run);
  const probe = run.settings.probe && hasNvidiaDriver(run.env) ? nativePart("cuda") : undefined;
  const socketPath = join(run.workFolder, "probe");
  const captures: Promise<void>[] = [];
  const server = probe?.path ? await listen(run, probe.path, socketPath, captures) : undefined;
  const guards = server && run.settings.guard ? new (await import("./guard.js")).Guards(run) : undefined;
  const hangMs = Math.ceil((run.settings.hangSeconds ?? 0) * 1000);
  return {
    env: {
      ...cores.variables(),
      ...guards?.variables(),
      ...(server && { FAULTSCENE_PROBE_SOCKET: socketPath, FAULTSCENE_PROBE_HANG_MS: String(hangMs) }),
    },
    preload: probe?.path ? [probe.path] : [],
    pythonHooks: server ? ["fault", ...(guards ? ["guard"] : [])] : [],
    warnings: warningsFor(run, cores, probe),
    async finish() {
      server?.close();
      await Promise.all(captures);
      guards?.tell(captures.length > 0);
      for (const { path, process } of cores.unclaimed()) {
        await (await import("./fault.js")).saveCore(run, path, process, whyNoProbe(run, probe?.problem));
      }
    },
    whyOnlyLog: ({ vendor, category }) =>
      vendor === "nvidia" && KERNEL_FAULTS.includes(category) ? [whyNoCore(run), whyNoProbe(run, probe?.problem)] : [],
  };
};
