/** Listens for ranks and crashes. Nothing more is loaded, and no process is looked at, until one is heard of. */
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import type { CaptureSetup } from "../../platform/capture.js";
import { messageOf } from "../../util/errors.js";
import type { ProcessCapture } from "./capture.js";

const SOCKET_VARIABLE = "FAULTSCENE_PROCESS_SOCKET";

export const setUpCapture: CaptureSetup = async (run) => {
  if (process.platform !== "linux" || !run.settings.probe) return undefined;
  const socket = join(run.workFolder, "processes");
  let loading: Promise<ProcessCapture> | undefined;
  const capture = () => {
    loading ??= import("./capture.js").then((module) => new module.ProcessCapture(run, SOCKET_VARIABLE, socket));
    return loading;
  };
  const fail = (error: unknown) => run.tell(`taking stacks failed: ${messageOf(error)}`);
  // Each connection is one message. Closing it lets a crashed process go.
  const server = createServer({ allowHalfOpen: true }, (link) => {
    const chunks: Buffer[] = [];
    const release = () => void link.destroy();
    link.unref().on("error", release);
    link.on("data", (chunk) => chunks.push(chunk));
    link.on("end", () => {
      const heard = capture().then((loaded) => loaded.hear(Buffer.concat(chunks), release));
      heard.catch(fail).finally(release);
    });
  });
  await once(server.listen(socket).unref(), "listening");
  if (run.settings.hangSeconds) await capture();
  return {
    env: { [SOCKET_VARIABLE]: socket },
    pythonHooks: ["processes"],
    async finish(ending) {
      server.close();
      await (await loading)?.finish(ending);
    },
  };
};
