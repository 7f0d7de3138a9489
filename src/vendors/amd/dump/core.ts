/** ROCr's GPU cores. Their note says which GPU and queue failed, and how. Waves are in a layout that only rocgdb knows. */
import { type ByteSource, holds } from "../../../formats/bytes.js";
import { Elf } from "../../../formats/elf/elf.js";
import { readNotes } from "../../../formats/elf/notes.js";
import { factsOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import type { Finding } from "../../../model/report.js";
import { InputError } from "../../../util/errors.js";
import { gfxName } from "../installation.js";
import * as say from "../log-rules/advice.js";
import { QUEUE_ERRORS, type QueueError } from "./exceptions.js";

const CORE_NOTE = 33;
/** Offsets in the note's header. Each table has a count there, then the size of an entry. */
const HEADER = { runtimeInfoSize: 16, agents: 24, queues: 32, bytes: 40 };
const MAX_ENTRIES = 4096;
/** Offsets in kfd_dbg_device_info_entry and kfd_queue_snapshot_entry. Both start with their exception mask. */
const AGENT = { gpuId: 56, location: 60, gfxVersion: 88, bytes: 92 };
const QUEUE = { queueId: 40, gpuId: 44, bytes: 48 };

type Failure = Pick<QueueError, "exceptions" | "category" | "summary" | "advice">;

const FAILURES: Failure[] = [
  {
    exceptions: [34],
    category: "hardware",
    summary: "the GPU had an uncorrectable hardware error",
    advice: [say.DRAIN_THE_NODE],
  },
  ...QUEUE_ERRORS,
  { exceptions: [35, 30], category: "hang", summary: "the GPU halted", advice: [say.READ_THE_KERNEL_LOG] },
];

function readEntries(note: ByteSource): { agents: Buffer[]; queues: Buffer[] } {
  const header = note.read(0, HEADER.bytes);
  const padded = (bytes: number) => Math.ceil(bytes / 8) * 8;
  let at = HEADER.bytes + padded(Number(header.readBigUInt64LE(HEADER.runtimeInfoSize)));
  const table = (fieldsAt: number, needed: number): Buffer[] => {
    const [count, size] = [header.readUInt32LE(fieldsAt), header.readUInt32LE(fieldsAt + 4)];
    if (count > MAX_ENTRIES || (count > 0 && size < needed) || !holds(note, at, count * size)) {
      throw new InputError(`the note of the GPU core ${note.name} is damaged`);
    }
    const entries = Array.from({ length: count }, (_, index) => note.read(at + index * size, needed));
    at += padded(count * size);
    return entries;
  };
  return { agents: table(HEADER.agents, AGENT.bytes), queues: table(HEADER.queues, QUEUE.bytes) };
}

function pciAddress(location: number): string {
  const digits = (value: number) => value.toString(16).padStart(2, "0");
  return `${digits((location >> 8) & 0xff)}:${digits((location >> 3) & 0x1f)}.${location & 7}`;
}

export function explainCore(source: ByteSource): { finding?: Finding; note: string } {
  const found = readNotes(new Elf(source)).find(({ name, type }) => name === "AMDGPU" && type === CORE_NOTE);
  if (!found) throw new InputError(`${source.name} is an AMD GPU core that has lost its note: it was cut short`);
  const { agents, queues } = readEntries(found.description);
  const raised =
    ({ exceptions }: Failure) =>
    (entry: Buffer) =>
      exceptions.some((number) => (entry.readBigUInt64LE(0) >> BigInt(number - 1)) & 1n);
  const failure = FAILURES.find((each) => [...queues, ...agents].some(raised(each)));
  const note = `The kernel, line and registers in ${source.name} need rocgdb and the host's core: merge the two with roccoremerge.`;
  if (!failure) return { note: `${source.name} records no exception. ${note}` };
  const queue = queues.find(raised(failure));
  const agent = queue
    ? agents.find((entry) => entry.readUInt32LE(AGENT.gpuId) === queue.readUInt32LE(QUEUE.gpuId))
    : agents.find(raised(failure));
  const { category, summary, advice } = failure;
  const finding = newFinding({
    category,
    vendor: "amd",
    summary,
    signature: signatureOf("amd", "core", summary),
    basis: "dump",
    ...(agent && { process: { deviceId: pciAddress(agent.readUInt32LE(AGENT.location)) } }),
    facts: factsOf({
      target: agent && gfxName(agent.readUInt32LE(AGENT.gfxVersion)),
      queue: queue?.readUInt32LE(QUEUE.queueId).toString(),
    }),
    advice,
  });
  return { finding, note };
}
