/** The amdgpu driver's lines in dmesg. Several GPUs interleave theirs, so records are gathered by PCI address. */
import { groupsIn, quote } from "../../../logs/quote.js";
import { type Description, type LogLine, type LogMatch, rulesWith } from "../../../logs/rule.js";
import { factsOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import * as say from "./advice.js";
import { describePageFault } from "./memory-faults.js";

const PCI_ADDRESS = /amdgpu (?<deviceId>[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d)/;
const PAGE_FAULT = /\[(?:gfx|mm)hub\d*\] (?:(?:no-)?retry |VMC )?page fault|GPU fault detected: \d+/;
const PROCESS = /[Pp]rocess (?<name>\S.{0,30}?) pid (?<pid>[1-9]\d*) thread/;
const HANG =
  /MES(?:\(\d\))? failed to respon(?:d to|se) msg=(?<message>\w+)|ring (?<ring>[\w.]+) timeout|qcm fence wait loop timeout|Queue preemption failed/;
const RESET = /GPU reset begin|Starting \S+ ring reset/;

/** Who made the access, by the first letters of its client's name. */
const CLIENTS: [RegExp, string][] = [
  [/^(?:TCP|SQC|SQG)/, "a kernel"],
  [/^CP[CFG]/, "the GPU's command processor"],
  [/^SDMA/, "the GPU's copy engine"],
];

function deviceOf({ text }: LogLine): string | undefined {
  return PCI_ADDRESS.exec(text)?.groups?.deviceId;
}

function ofDevice(lines: LogLine[], device: string | undefined): LogLine[] {
  return lines.filter((line) => device === undefined || (deviceOf(line) ?? device) === device);
}

function processIn(lines: LogLine[], deviceId: string | undefined) {
  const { name, pid } = groupsIn(lines, PROCESS);
  return { name, process: { deviceId, pid: pid ? Number(pid) : undefined } };
}

function describeFaultRecord(match: LogMatch): Description | undefined {
  const deviceId = deviceOf(match.line);
  const [before, after] = [ofDevice(match.before, deviceId), ofDevice(match.after, deviceId)];
  // Later records of a burst mostly have a status of 0, and so a wrong client.
  if (before.some(({ text }) => PAGE_FAULT.test(text))) return undefined;
  const end = after.findIndex(({ text }) => PAGE_FAULT.test(text));
  const record = [match.line, ...after.slice(0, end < 0 ? undefined : end)];
  const { address } = groupsIn(record, /at (?:page |address )+(?<address>0x[0-9a-f]{1,16})/);
  const { status = "0x0" } = groupsIn(record, /FAULT_STATUS: ?(?<status>0x[0-9A-Fa-f]{1,8})/);
  const decoded = Number(status) === 0 ? [] : record;
  const { client } = groupsIn(decoded, /client ID: (?<client>.*?) \(0x/);
  const { written } = groupsIn(decoded, /\bRW: 0x(?<written>[01])/);
  const { name, process } = processIn(record, deviceId);
  const who = CLIENTS.find(([pattern]) => pattern.test(client ?? ""))?.[1] ?? "the GPU";
  const verb = written ? (written === "1" ? "wrote to" : "read") : "touched";
  const ofDriver = /\bvmid:0\b/.test(match.line.text);
  const fault = describePageFault(address);
  return {
    ...fault,
    ...(ofDriver && {
      causes: undefined,
      advice: ["The address space is the driver's own (vmid 0), so suspect the driver or firmware: update both."],
    }),
    // A reset leaves stray accesses behind.
    ...(before.some(({ text }) => HANG.test(text) || RESET.test(text)) && { role: "symptom" }),
    summary: `${who} ${verb} an invalid address${name ? `, in \`${name}\`` : ""}`,
    signature: signatureOf("amd", "driver-page-fault", name),
    process,
    ...(written && { access: { kind: written === "1" ? "write" : "read" } }),
    facts: [...(fault.facts ?? []), ...factsOf({ client })],
    evidence: quote(
      match,
      ...record.slice(1).filter(({ text }) => /pid \d|address 0x|FAULT_STATUS|client ID/.test(text)),
    ),
  };
}

function describeHang(match: LogMatch): Description | undefined {
  const { message, ring } = match.groups;
  const deviceId = deviceOf(match.line);
  const after = ofDevice(match.after, deviceId);
  const near = after.slice(0, 3).filter(({ text }) => PROCESS.test(text));
  const what = message
    ? `its scheduler (MES) did not answer ${message}`
    : ring
      ? `ring ${ring} timed out`
      : "a queue could not be preempted";
  const further = [/Failed to evict|unrecoverable state/, RESET].map((pattern) =>
    after.find(({ text }) => pattern.test(text)),
  );
  return {
    summary: `the GPU hung: ${what}`,
    process: processIn(near, deviceId).process,
    evidence: quote(match, ...near.slice(0, 1), ...further),
  };
}

const withDevice = ({ line }: LogMatch): Description => ({ process: { deviceId: deviceOf(line) } });

export const kernelLogRules = rulesWith({ vendor: "amd", describe: withDevice }, [
  {
    id: "amd/driver-page-fault",
    category: "memory-fault",
    role: "cause",
    triggers: ["page fault (src_id", "GPU fault detected"],
    pattern: PAGE_FAULT,
    summary: "the GPU touched an invalid address",
    advice: [say.RECORD_A_SCENE],
    source: "Linux, Documentation/gpu/amdgpu/debugging.rst",
    context: { before: 40, after: 40 },
    describe: describeFaultRecord,
  },
  {
    id: "amd/driver-hang",
    category: "hang",
    // A page fault before it is the first cause.
    role: "symptom",
    precedence: 3,
    triggers: [
      "failed to respon",
      " timeout, signaled seq",
      " timeout, but soft recovered",
      "qcm fence wait loop",
      "Queue preemption failed",
    ],
    pattern: HANG,
    summary: "the GPU hung",
    advice: [say.AFTER_A_HANG],
    source: "Linux, drivers/gpu/drm/amd: amdgpu_job.c, mes_v11_0.c and kfd_device_queue_manager.c",
    context: { after: 20 },
    describe: describeHang,
  },
  {
    id: "amd/driver-reset",
    category: "hang",
    role: "aftermath",
    rankState: "failed",
    triggers: ["GPU reset begin"],
    pattern: /GPU reset begin/,
    summary: "the driver reset the GPU",
    advice: [say.AFTER_A_HANG],
    source: "Linux, drivers/gpu/drm/amd/amdgpu/amdgpu_device.c",
  },
  {
    id: "amd/driver-uncorrectable",
    category: "hardware",
    role: "cause",
    triggers: ["uncorrectable hardware error", "poison consumption"],
    pattern: /amdgpu.*(?:(?<!\b0 (?:new )?)uncorrectable hardware error|poison consumption)/,
    summary: "the GPU had an uncorrectable hardware error",
    advice: [say.DRAIN_THE_NODE],
    source: "Linux, drivers/gpu/drm/amd/amdgpu/amdgpu_ras.c",
  },
  {
    id: "amd/driver-lost-device",
    category: "hardware",
    role: "symptom",
    precedence: 3,
    triggers: ["device lost from bus", "GPU over temperature range"],
    pattern: /(?<what>device lost from bus|GPU over temperature range)/,
    summary: "the GPU failed: {what}",
    advice: ["This points at the hardware, not the program: check its power, cooling and PCIe link."],
    source: "Linux, drivers/gpu/drm/amd: amdgpu_device.c and amdgpu_smu.c",
  },
]);
