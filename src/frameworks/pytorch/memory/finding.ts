/** The findings of a device's memory that ran out, and of a kill for want of the host's. */
import { decided } from "../../../model/cause.js";
import type { Frame } from "../../../model/common.js";
import { factsOf, tableOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import { heldBy, type Memory, type MemoryHolder, SHOWN_SHARE, shownHolders } from "../../../model/memory.js";
import type { Finding } from "../../../model/report.js";
import { sumOf } from "../../../util/lists.js";
import { formatBytes, plural } from "../../../util/units.js";
import { joined } from "../../../util/words.js";
import { vendorOf } from "../outbox.js";
import { accountOf } from "./account.js";
import { diagnose } from "./diagnose.js";
import type { DeviceRecord, HostRecord } from "./record.js";

const UNDECIDED =
  "No one thing takes most of it. Free what is no longer needed, or make the tensors of this line smaller.";

const placeOf = (frame: Frame | undefined) => frame?.file && `${frame.file.replace(/.*\//, "")}:${frame.line}`;
const sizeOf = (bytes: number | undefined) => bytes !== undefined && formatBytes(bytes);

function whatItIs({ kind, container, tensors, savedBytes }: MemoryHolder): string {
  const words = { tensor: "a tensor", container: `a ${container} of ${plural(tensors, "tensor")}` };
  const own = kind === "tensor" || kind === "container" ? words[kind] : kind.replace("-", " ");
  return savedBytes ? `${own}, with ${formatBytes(savedBytes)} of saved activations` : own;
}

function holderRows(memory: Memory, { pool }: DeviceRecord): string[][] {
  const { holders = [], live = 0 } = memory;
  const shown = shownHolders(memory);
  if (shown.length === 0) return [];
  const freed = Math.max(0, live - Math.max(pool?.liveBytes ?? live, sumOf(holders, heldBy)));
  const rest = Object.entries({
    "temporaries of the calls that failed": freed,
    other: live - freed - sumOf(shown, heldBy),
  });
  return [
    ...shown.map((holder) => {
      const { name, madeAt, addedAt } = holder;
      const lines = joined([madeAt && `made at ${placeOf(madeAt)}`, addedAt && `added at ${placeOf(addedAt)}`], ", ");
      return [formatBytes(heldBy(holder)), `\`${name}\``, whatItIs(holder), lines];
    }),
    ...rest.flatMap(([what, bytes]) => (bytes >= SHOWN_SHARE * live ? [[formatBytes(bytes), "", what, ""]] : [])),
  ];
}

export function deviceFinding(record: DeviceRecord): Finding {
  const { message, sender, stack, deviceType } = record;
  const memory = accountOf(record);
  const diagnoses = diagnose(record, memory);
  const runtime = message.replace(/ .*/s, "");
  const asked = /Tried to allocate ((?:more than )?[\d.]+ ?\w+)/.exec(message)?.[1];
  const device = /\b[GN]PU (\d+)/.exec(message)?.[1];
  return newFinding({
    category: "out-of-memory",
    vendor: runtime === "HIP" ? "amd" : vendorOf(deviceType, sender),
    summary: `${runtime} out of memory${asked ? `: PyTorch could not allocate ${asked}` : ""}`,
    // The log's, so that the two are one finding, and one group.
    signature: signatureOf(runtime, "pytorch-out-of-memory"),
    basis: "dump",
    process: { pid: sender.pid, ...(device && { device: Number(device) }), stack },
    causes: diagnoses.map(({ cause }) => cause),
    memory,
    facts: factsOf({
      "device memory": sizeOf(memory.total),
      "cap on the pool": sizeOf(memory.limit),
      "in tensors": sizeOf(memory.live),
      "cached, unused": sizeOf(memory.cached),
      "outside the pool": sizeOf(memory.outsidePool),
      "other processes": sizeOf(memory.otherProcesses),
      elsewhere:
        memory.elsewhere !== undefined && `${sizeOf(memory.elsewhere)}, in other processes or outside this one's pool`,
      free: sizeOf(memory.free),
    }),
    tables: tableOf("Who holds the tensors", ["", "", "", ""], holderRows(memory, record), "symbols", true),
    advice: diagnoses.length > 0 ? diagnoses.map(({ advice }) => advice) : [UNDECIDED],
  });
}

export function hostFinding({ kills, reachedLimit }: HostRecord): Finding {
  const lessMemory = "use less: each rank and each loader's worker has its own copy of what it loads or writes to.";
  return newFinding({
    category: "out-of-memory",
    vendor: "none",
    summary: "the host's memory ran out, and the kernel killed a process",
    signature: signatureOf("oom-kill"),
    basis: "dump",
    causes: [decided({ kind: "oom-kill", count: kills, available: reachedLimit })],
    memory: { of: "host", limit: reachedLimit, kills },
    advice: [
      `This is RAM, and not the device's memory. ${reachedLimit ? "Raise the job's limit" : "Give the job more"}, or ${lessMemory}`,
    ],
  });
}
