/** Adds up activities as a reader finds them, and keeps of each only the few numbers that its timeline needs. */
import { isCollectiveKernel } from "../model/kernel.js";

import type { ActivityKind, DeviceTime, Profile } from "../model/profile.js";
import { sumOf } from "../util/lists.js";
import { AscendOperators, type AscendTask } from "./ascend.js";
import { LaunchCalls, Timeline } from "./timeline.js";
import { type Calls, TimeTotals } from "./totals.js";

/** Keeps the timelines to about 100 MB. */
const MAX_TIMED_ACTIVITIES = 3_000_000;
const MAX_DEVICES = 256;

export interface Activity extends Calls {
  name: string;
  kind: ActivityKind;
  /** Absent in a file of statistics. */
  startUs?: number;
  device?: string;
  /** Ties it to the host's call in `launchCalls`. */
  launchId?: number;
  /** The gap before it, where the profiler gives one. */
  waitUs?: number;
  ascend?: AscendTask;
}

export class ProfileBuilder {
  readonly notes: string[] = [];
  /** For the file that is being read: names of devices by their ids, and the host's launch calls. */
  deviceNames = new Map<string, string>();
  launchCalls = new LaunchCalls();
  readonly #kernels = new TimeTotals();
  readonly #operators = new AscendOperators();
  readonly #devices: DeviceTime[] = [];
  #timelines = new Map<string, Timeline>();
  #timed = 0;
  #waitUs: number | undefined;

  add(activity: Activity): void {
    const { name, kind, startUs, device = "", waitUs, ascend } = activity;
    if (waitUs !== undefined) this.#waitUs = (this.#waitUs ?? 0) + waitUs;
    const kernel = this.#kernels.add(name, kind, activity);
    if (ascend) this.#operators.add(ascend, kind, activity);
    if (startUs === undefined || kind === "host" || ++this.#timed > MAX_TIMED_ACTIVITIES) return;
    if (!this.#timelines.has(device) && this.#timelines.size < MAX_DEVICES) this.#timelines.set(device, new Timeline());
    this.#timelines.get(device)?.add(startUs, activity.totalUs, kernel, activity.launchId);
  }

  addLaunchCall(id: number, endUs: number): void {
    if (this.launchCalls.size < MAX_TIMED_ACTIVITIES) this.launchCalls.add(id, endUs);
  }

  /** For a file whose starts are not all known: its gaps would be false ones. */
  dropTimelines(): void {
    this.#timelines.clear();
  }

  /** Each file has its own clock. `label` tells its devices from those of the other files. */
  endFile(label: string | undefined): void {
    const names = this.#kernels.names();
    for (const [id, timeline] of [...this.#timelines].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))) {
      const name = [id ? `device ${id}` : "the device", this.deviceNames.get(id), label].filter(Boolean).join(", ");
      const device = timeline.analyse(name, names, this.launchCalls);
      if (device.idleUs <= 2 * (this.#waitUs ?? device.idleUs)) this.#devices.push(device);
      else
        this.notes.push(
          "The rows' wait times do not fill the gaps between them, so rows are missing, and idle time is not shown.",
        );
    }
    if (this.#timed > MAX_TIMED_ACTIVITIES) {
      this.notes.push(`Gaps were looked for among the first ${MAX_TIMED_ACTIVITIES} activities of a file only.`);
    }
    this.#timelines = new Map();
    this.deviceNames = new Map();
    this.launchCalls = new LaunchCalls();
    this.#timed = 0;
    this.#waitUs = undefined;
  }

  result(format: string, files: string[]): Profile {
    const kernels = this.#kernels.result();
    const onDevice = kernels.filter(({ kind }) => kind !== "host");
    const { operators, notes } = this.#operators.result();
    return {
      format,
      files,
      calls: sumOf(onDevice, ({ calls }) => calls),
      totalUs: sumOf(onDevice, ({ totalUs }) => totalUs),
      kernels,
      ...(operators.length > 0 && { operators }),
      devices: this.#devices,
      notes: [...new Set([...this.notes, ...notes])],
    };
  }
}

export function kindOfKernel(name: string): ActivityKind {
  return isCollectiveKernel(name) ? "communication" : "kernel";
}
