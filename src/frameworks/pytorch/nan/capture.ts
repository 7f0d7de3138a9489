/** Arms `--nan`, and makes a scene of each record that stands. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileSource } from "../../../formats/bytes.js";
import type { ArmedCapture, Run } from "../../../platform/capture.js";
import { messageOf } from "../../../util/errors.js";
import { Outbox, RECORD_FILE } from "../outbox.js";
import { findingOf, isLocated } from "./finding.js";
import { INPUTS_PATH } from "./reader.js";
import { readRecord } from "./record.js";

const POLL_MS = 500;

class NanCapture {
  readonly #signatures = new Set<string>();
  #queue = Promise.resolve();

  constructor(
    private readonly run: Run,
    private readonly outbox: Outbox,
  ) {}

  /** Never rejects. */
  collect(states: string[], isLast: boolean): Promise<void> {
    this.#queue = this.#queue.then(async () => {
      for (const onlyLocated of isLast ? [true, false] : [true]) {
        for (const folder of this.outbox.posted(...states)) {
          await this.#take(folder, onlyLocated).catch((error) => {
            this.outbox.discard(folder);
            this.run.tell(`saving a scene failed: ${messageOf(error)}`);
          });
        }
      }
    });
    return this.#queue;
  }

  /** One rank's NaN soon reaches the others, so a record that has no origin counts only if none has. */
  async #take(folder: string, onlyLocated: boolean): Promise<void> {
    const record = readRecord(fileSource(join(folder, RECORD_FILE)));
    if (onlyLocated && !isLocated(record)) return;
    const { signature, vendor } = findingOf(record);
    const isEcho = !isLocated(record) || (record.origin?.source === "weight" && !record.update?.zeroDivisor);
    if (!this.#signatures.has(signature) && !(isEcho && this.#signatures.size > 0)) {
      this.#signatures.add(signature);
      const scene = this.outbox.startScene(record.sender, vendor, `nan_${record.origin?.operator ?? record.seen.in}`);
      scene.move({ path: `nan/${RECORD_FILE}`, role: "python", share: "data" }, join(folder, RECORD_FILE));
      const inputs = join(folder, "inputs.safetensors");
      if (existsSync(inputs)) scene.move({ path: INPUTS_PATH, role: "tensors", share: "data" }, inputs);
      await this.run.finishScene(scene);
    }
    this.outbox.discard(folder);
  }
}

export function armNan(run: Run): ArmedCapture {
  const outbox = new Outbox(run, "nan");
  const capture = new NanCapture(run, outbox);
  // A training run may go on for days after its first NaN. One that was in doubt until then is the earlier, and counts.
  const collect = () => outbox.posted("now").length > 0 && capture.collect(["at-end", "now"], false);
  const timer = setInterval(collect, POLL_MS).unref();
  return {
    env: {
      FAULTSCENE_NAN_SETTINGS: outbox.settings({ maxBytes: run.settings.buffers ? run.settings.maxSceneBytes : 0 }),
    },
    pythonHooks: ["nan"],
    async finish({ exit }) {
      clearInterval(timer);
      await capture.collect(["now", "at-end", ...(exit.code === 0 ? [] : ["if-failed"])], true);
      for (const note of outbox.notes()) run.tell(note);
    },
  };
}
