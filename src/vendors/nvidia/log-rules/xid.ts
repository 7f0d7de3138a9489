/** The driver's reports in the kernel log. They are what tells a failing GPU from a failing program. */
import { groupsIn, quote } from "../../../logs/quote.js";
import { type Description, type LogLine, type LogMatch, type RuleRole, rulesWith } from "../../../logs/rule.js";
import { factsOf } from "../../../model/facts.js";
import { signatureOf } from "../../../model/finding.js";
import type { Category } from "../../../model/report.js";
import { hex } from "../../../util/units.js";
import * as say from "./advice.js";
import { categoryOfException } from "./exception.js";

const CATALOG = "NVIDIA Xid Errors, the Xid catalog";
const PROGRAM = [say.FIX_THE_CODE, say.RECORD_A_SCENE];
const STUCK = [
  "If it follows one program, look for a kernel that never ends: `faultscene run --hang 30 -- COMMAND`. If it follows the GPU, update the driver, then drain the node.",
];
const FIRMWARE = [
  "This points at the driver or the GPU, not the program: drain the node and reset the GPU. If it comes back, update the driver and send NVIDIA the output of `nvidia-bug-report.sh`.",
];
const MEMORY = [
  say.DRAIN_THE_NODE,
  "A reset takes the bad memory out of use. Replace the GPU if `nvidia-smi -q -d ROW_REMAPPER` shows a failure, or if the error comes back.",
];
const BUS = [say.DRAIN_THE_NODE, "Check the GPU's power, cooling and PCIe seating. It needs a reboot to come back."];
const LINK = [say.DRAIN_THE_NODE, "`nvidia-smi nvlink -e` shows which link has errors."];
const ENGINE = [
  "Restart the program. If it comes back, update the driver and send NVIDIA the output of `nvidia-bug-report.sh`.",
];

const through = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_, at) => first + at);

type Xid = [numbers: number[], meaning: string, category: Category, role: RuleRole, advice: string[]];

// biome-ignore format: one Xid a line reads as the table that it is
const XIDS: Xid[] = [
  [[13], "the GPU raised an exception in a program's work", "memory-fault", "symptom", PROGRAM],
  [[31], "a program used an address that the GPU has not mapped for it", "memory-fault", "cause", PROGRAM],
  [[43], "the GPU stopped a program's work after a fault in it", "memory-fault", "symptom", PROGRAM],
  [[11, 25, 69], "the GPU refused an illegal command", "illegal-instruction", "cause", ["Update the driver. If it happens with many programs, test the GPU and the host's memory."]],
  [[137], "a program made an illegal access to another GPU's memory, over NVLink", "memory-fault", "cause", PROGRAM],
  [[39, 40, 41, 70, 71, 72, 75, 76, 77, 85, ...through(126, 135)], "a copy engine of the GPU raised an exception", "unknown", "cause", ENGINE],
  [[60, 68, 82, 83, 84, 86, 88, 89, ...through(96, 105), 139, 142], "a video or image engine of the GPU raised an exception", "unknown", "cause", ENGINE],
  [[32, 80], "commands reached the GPU corrupted", "hardware", "cause", ["This is seldom the program's fault: check the PCIe link and the host's memory, and update the driver."]],
  [[8], "the GPU stopped making progress", "hang", "cause", STUCK],
  [[46], "the GPU stopped processing, and needs a reset", "hardware", "cause", FIRMWARE],
  [[109], "the GPU timed out switching away from a program's work", "hang", "cause", STUCK],
  [[38, 44, 61, 62, 158, 169], "the GPU's firmware failed or halted", "hardware", "cause", FIRMWARE],
  [[119, 120], "the GPU's system processor (GSP) failed or stopped answering", "hardware", "cause", FIRMWARE],
  [[110], "the GPU had a security fault, and needs a reset", "hardware", "cause", FIRMWARE],
  [[151], "the GPU could not rotate its encryption keys", "hardware", "cause", ["Restart the virtual machine. If it comes back, send NVIDIA the output of `nvidia-bug-report.sh`."]],
  [[78], "a virtual GPU could not start", "install", "cause", ["Install guest and host drivers of releases that work together."]],
  [[159], "the link between the GPU and its CPU had an error", "hardware", "aftermath", ["Look for an earlier Xid, or an error of `nvidia-uvm`, in the kernel log."]],
  [[143], "the GPU failed to initialise", "hardware", "cause", FIRMWARE],
  [[48, 171, 172], "the GPU's memory had a double-bit ECC error", "hardware", "cause", MEMORY],
  [[94], "the GPU's memory had an error, which was contained to one program", "hardware", "cause", ["This points at the hardware, not the program: restart the program, and reset the GPU when it is idle. Drain the node if it comes back."]],
  [[95, 140], "the GPU's memory had an error that could not be contained", "hardware", "cause", MEMORY],
  [[64], "the GPU could not take bad memory out of use", "hardware", "cause", MEMORY],
  [[63], "the GPU is taking bad memory out of use", "hardware", "aftermath", ["Reset the GPU when it is idle, so that the change takes effect."]],
  [[156], "the GPU is taking a faulty unit out of use", "hardware", "aftermath", ["Reset the GPU, so that the change takes effect."]],
  [[92], "the GPU's memory has many single-bit ECC errors", "hardware", "aftermath", ["They were corrected. Watch the counts in `nvidia-smi -q -d ECC`."]],
  [[79], "the GPU has fallen off the bus", "hardware", "cause", BUS],
  [[167], "the GPU's PCIe link had a fatal timeout", "hardware", "cause", BUS],
  [[54], "the GPU's auxiliary power is not connected", "hardware", "cause", BUS],
  [[74, 136, ...through(144, 150), 155], "an NVLink had an error", "hardware", "cause", LINK],
  [[45], "the driver tore down a program's work", "hardware", "noise", []],
  [[154], "the driver asked for a recovery action", "hardware", "aftermath", ["Take the action that the line names; an earlier Xid has the reason."]],
];
const UNKNOWN_XID: Xid = [
  [],
  "the driver reported an error",
  "hardware",
  "ordinary",
  ["Look the number up in NVIDIA's Xid catalog."],
];

export const xidRules = rulesWith({ vendor: "nvidia", category: "hardware", role: "cause" }, [
  {
    id: "nvidia/xid",
    triggers: ["NVRM: Xid"],
    pattern:
      /NVRM: Xid \((?:PCI:)?(?<pci>[\w:.]+)[^)]*\): (?<xid>\d+),? ?(?:pid=(?:(?<pid>\d+)|'[^']*'), )?(?:name=(?<name>[^,]*), )?(?<text>.*)/,
    summary: "Xid {xid}",
    source: CATALOG,
    context: { before: 20, after: 3 },
    describe: describeXid,
  },
  {
    id: "nvidia/off-the-bus",
    precedence: -1,
    triggers: ["fallen off the bus", "GPU is lost", "Unable to determine the device handle for GPU"],
    pattern: /(?:NVRM: .*|GPU has )fallen off the bus|GPU is lost|Unable to determine the device handle for GPU/,
    summary: "the driver has lost contact with a GPU",
    advice: [...BUS, say.READ_THE_KERNEL_LOG],
    source: `${CATALOG}, Xid 79; NVML, NVML_ERROR_GPU_IS_LOST`,
    context: { before: 2 },
    describe(match) {
      // At load, the driver spreads this message over three lines.
      const start = match.before.findLast(({ text }) => text.includes("NVRM: The NVIDIA GPU"));
      const { deviceId } = groupsIn([match.line, ...(start ? [start] : [])], /(?<deviceId>\w{4}:\w\w:\w\w)\.\d/);
      return { process: { deviceId }, evidence: quote(match, start) };
    },
  },
  {
    id: "nvidia/xid-event",
    precedence: -1,
    triggers: ["XidCriticalError: Xid="],
    pattern: /Xid=(?<xid>\d+)(?: on Device=(?<uuid>[\w-]+))?/,
    summary: "Xid {xid}",
    source: "NVIDIA/k8s-device-plugin, internal/rm/health.go",
    describe: ({ groups: { xid, uuid } }) => ({ ...meaningOf(xid), process: { deviceId: uuid } }),
  },
  {
    id: "nvidia/needs-attention",
    role: "aftermath",
    triggers: ["GPU requires reset", "infoROM is corrupted"],
    pattern: /(?<state>GPU requires reset|infoROM is corrupted)/,
    summary: "the driver says: {state}",
    advice: [say.READ_THE_KERNEL_LOG, "Drain the node, and reset the GPU with `nvidia-smi -r`."],
    source: "NVML, NVML_ERROR_RESET_REQUIRED and NVML_ERROR_CORRUPTED_INFOROM",
    describe: ({ line }) => (line.text.includes("infoROM") ? { role: "warning" } : {}),
  },
  {
    id: "nvidia/adapter-failed",
    role: "aftermath",
    triggers: ["RmInitAdapter failed"],
    pattern: /RmInitAdapter failed/,
    summary: "the driver could not start a GPU",
    advice: [
      "Power the machine off and on. If it stays, check the driver's version, the BIOS's Above 4G Decoding and the GPU's power, then replace the GPU.",
    ],
    source: "NVIDIA/open-gpu-kernel-modules, osinit.c",
  },
  {
    id: "nvidia/switch",
    triggers: ["SXid (PCI"],
    pattern: /SXid \(PCI:[\w:.]+\): (?<sxid>\d+), Fatal/,
    summary: "an NVSwitch had a fatal error (SXid {sxid})",
    advice: LINK,
    source: "NVIDIA Fabric Manager User Guide, NVSwitch errors",
  },
]);

/** Whether an Xid is the GPU's own failure: not a program's, a teardown, or what only follows one or was corrected. */
export function isHardwareXid(xid: number): boolean {
  return XIDS.some(
    ([numbers, , category, role]) => numbers.includes(xid) && category === "hardware" && role === "cause",
  );
}

function meaningOf(xid: string | undefined): Description {
  const [, meaning, category, role, advice] = XIDS.find(([numbers]) => numbers.includes(Number(xid))) ?? UNKNOWN_XID;
  return { category, role, summary: `${meaning} (Xid ${xid})`, signature: signatureOf("xid", xid), advice };
}

function describeXid(match: LogMatch): Description {
  const { pci = "", name, text = "" } = match.groups;
  // A teardown may name the Xid behind it, which an excerpt may lack.
  const previous = /caused by previous Xid (\d+)/.exec(text)?.[1];
  const xid = previous ?? match.groups.xid;
  const { uuid } = groupsIn(match.before, new RegExp(`GPU at (?:PCI:)?${pci}: (?<uuid>GPU-[\\w-]+)`));
  const busError = xid === "79" ? match.before.findLast((line) => line.text.includes("PCIe Bus Error")) : undefined;
  const general: Description = {
    ...meaningOf(xid),
    ...(/Non-?fatal/i.test(text) && { role: "warning" }),
    ...(previous && { role: "aftermath" }),
    process: { deviceId: pci },
    facts: [
      ...factsOf({ "GPU UUID": uuid }),
      ...factsOf({ program: name?.startsWith("<") ? undefined : name }, "symbols"),
    ],
    evidence: quote(match, busError),
  };
  return { ...general, ...(xid === "13" && engineException(match)), ...(xid === "31" && pageFault(text)) };
}

/** Of the several lines of an Xid 13, one names the exception and the others give registers. */
function engineException({ line, before }: LogMatch): Description {
  const named = ({ text }: LogLine) => /: 13, .*Exception(?: on [^:]*)?: (?!ESR|ChID)(.+)/.exec(text)?.[1] ?? "";
  const exception = named(line);
  const category = categoryOfException(exception);
  if (!category) return before.some((other) => categoryOfException(named(other))) ? { role: "noise" } : {};
  const summary = `a kernel raised ${exception.trim()} (Xid 13)`;
  return { category, role: "cause", summary, signature: signatureOf("xid", 13, exception.trim()) };
}

function pageFault(text: string): Description {
  const [, high, low] = /faulted @ 0x([0-9a-f]{1,8})_([0-9a-f]{8})\b/.exec(text) ?? [];
  if (!high || !low) return {};
  const [, type, access] = /type (FAULT_\w+) ACCESS_TYPE_\w*?(READ|WRITE|ATOMIC)/.exec(text) ?? [];
  const kind = access?.toLowerCase() as "read" | "write" | "atomic" | undefined;
  // The driver gives the page, not the byte.
  const page = hex(BigInt(`0x${high}${low}`));
  return {
    summary: `a program's ${kind ?? "access"} in the page at ${page} faulted on the GPU (Xid 31${type ? `, ${type}` : ""})`,
    access: kind && { kind },
  };
}
