/** Arms the probe that reports a crashed compiler, and the hook that notes Triton's compiles. */

import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { join } from "node:path";
import { listFolder } from "../../host/files.js";
import { nativePart } from "../../host/native.js";
import type { CaptureSetup } from "../../platform/capture.js";
import { SOCKET_VARIABLE, TRITON_FOLDER } from "./channels.js";
import type { Crashes } from "./crashes.js";

/** Each connection is one crash. Closing it lets the compiler go. */
async function listen(path: string, onCrash: (message: Buffer) => Promise<void>): Promise<Server> {
  const server = createServer({ allowHalfOpen: true }, (link) => {
    const chunks: Buffer[] = [];
    const release = () => link.destroy();
    link.on("data", (chunk) => chunks.push(chunk)).on("error", release);
    link.on("end", () => onCrash(Buffer.concat(chunks)).then(release, release));
  });
  await once(server.listen(path).unref(), "listening");
  return server;
}

export const setUpCapture: CaptureSetup = async (run) => {
  const [socket, compiles] = [join(run.workFolder, "compilers"), join(run.workFolder, TRITON_FOLDER)];
  mkdirSync(compiles);
  let loading: Promise<Crashes> | undefined;
  const crashes = () => {
    loading ??= import("./crashes.js").then((module) => new module.Crashes(run));
    return loading;
  };
  const probe = run.settings.probe ? nativePart("compilers").path : undefined;
  const server = probe ? await listen(socket, async (message) => (await crashes()).reported(message)) : undefined;
  return {
    ...(run.settings.probe && {
      env: { [SOCKET_VARIABLE]: socket, FAULTSCENE_TRITON_COMPILES: compiles },
      preload: probe ? [probe] : [],
      pythonHooks: ["triton_compiles"],
    }),
    async finish({ exit, logFindings }) {
      server?.close();
      const failed = exit.code !== 0;
      if (exit.signal === "SIGINT" || exit.signal === "SIGTERM") (await loading)?.stop();
      if (failed && logFindings.some(({ category }) => category === "compiler-crash"))
        await (await crashes()).fromOutput();
      const native = (await (await loading)?.all()) ?? [];
      const triton = listFolder(compiles).length > 0 && (await import("./triton.js"));
      const captures = [
        ...native,
        ...(triton ? await triton.captureCompiles(run, compiles, { failed, logFindings }) : []),
      ];
      // A build that probes its compiler expects some refusals. A crash is never expected.
      for (const capture of captures.filter(({ finding }) => failed || finding.category === "compiler-crash")) {
        await (await import("./capture.js")).saveCapture(run, capture);
      }
    },
    whyOnlyLog: ({ category }) =>
      category === "compiler-crash"
        ? [
            "The scene has no reproducer: the compiler was out of the probe's sight (a container, a static build), or did not crash again. `faultscene reduce --out DIR -- COMPILER ARGS…` takes its command directly.",
          ]
        : [],
  };
};
