/** What a GPU and its driver have counted against it: ECC errors, rows of memory to retire, and Xids. */
import type { Host } from "../../../host/files.js";
import type { Fact } from "../../../model/common.js";
import { factsOf } from "../../../model/facts.js";
import type { Tool } from "../../../platform/health.js";
import { groupBy, sole } from "../../../util/lists.js";
import { joined } from "../../../util/words.js";
import { isHardwareXid } from "../log-rules/xid.js";
import { hasDeviceNode } from "./machine.js";

const [ECC_TOOL, XID_TOOL] = ["nvidia-smi-ecc", "dmesg-xid"];
/** A volatile count begins when the driver is loaded. */
const FIELDS = [
  ...["uuid", "pci.bus_id", "ecc.mode.current"],
  ...["ecc.errors.corrected.volatile.total", "ecc.errors.uncorrected.volatile.total"],
  ...["remapped_rows.pending", "remapped_rows.failure"],
];
const XID_LINE = /^(?:(\d{4}-\d\d-\d\d)T(\d\d:\d\d))?.*?NVRM: Xid \((?:PCI:)?([\da-f]+:\w\w:\w\w)[^)]*\): (\d+)/i;
/** Every kernel logs this as it starts, and the driver as it loads. With neither, the log was not read or is not whole. */
const START_LINE = /Linux version \d|NVRM: loading NVIDIA/;
/** The Xids of programs' own faults and teardowns are many, and name those programs. */
const KEPT_LINE = new RegExp(`${START_LINE.source}|NVRM: Xid \\([^)]*\\): (?!(?:13|31|43|45),)`);

export interface GpuErrors {
  facts: Fact[];
  /** It has had an error that no program can cause, and that was not corrected. */
  isUnhealthy: boolean;
  /** Both accounts were read, and the log reaches back to the driver's start. */
  isWhole: boolean;
}

export function errorTools(host: Host): Tool[] {
  if (!hasDeviceNode(host)) return [];
  return [
    { program: "nvidia-smi", name: ECC_TOOL, args: [`--query-gpu=${FIELDS.join()}`, "--format=csv,noheader"] },
    { program: "dmesg", name: XID_TOOL, args: ["--time-format=iso"], keep: KEPT_LINE },
  ];
}

/** nvidia-smi gives the domain eight digits and a function, and the driver's log neither. */
const slotOf = (bus: string): string => bus.toLowerCase().replace(/^0+|\.\d$/g, "");

function eccOf([, , mode, corrected = "", uncorrected = "", pending, failure]: string[]) {
  const isCounted = /^\d+$/.test(corrected) && /^\d+$/.test(uncorrected);
  const uncounted = mode === "Disabled" ? "off, so errors of memory go unseen" : "this GPU gives no counts";
  const text = joined(
    [
      isCounted
        ? `${uncorrected} uncorrected and ${corrected} corrected errors since the driver was loaded`
        : uncounted,
      /^(?:Yes|1)$/.test(pending ?? "") && "bad rows wait for a reset",
      /^(?:Yes|1)$/.test(failure ?? "") && "a bad row could not be retired",
    ],
    "; ",
  );
  return { text, isCounted, isBad: Number(uncorrected) > 0 || text.includes("bad row") };
}

function xidsOf(log: string, bus: string) {
  const all = log.split("\n").flatMap((line) => {
    const [, day, time, slot, xid] = XID_LINE.exec(line.slice(0, 400)) ?? [];
    return slot && slotOf(slot) === slotOf(bus) ? { xid: Number(xid), when: day && `${day} ${time}` } : [];
  });
  const own = all.filter(({ xid }) => isHardwareXid(xid));
  const shown = [...groupBy(own, ({ xid }) => String(xid))].map(([xid, each]) =>
    joined([xid, each.at(-1)?.when], " at "),
  );
  const others = [...new Set(all.map(({ xid }) => xid))].join(", ");
  const isWhole = START_LINE.test(log);
  if (own.length > 0) return { text: `the hardware failed: ${shown.join(", ")}`, isWhole, isBad: true };
  if (!isWhole && all.length === 0) return { text: "not known: the kernel log was not read", isWhole, isBad: false };
  const text = `no failure of the hardware${isWhole ? "" : " in what is left of the kernel log"}${others && ` (only ${others})`}`;
  return { text, isWhole, isBad: false };
}

/** `outputOf` gives what a tool of that name printed. A machine's only GPU needs no `uuid`. */
export function gpuErrors(outputOf: (tool: string) => string, uuid: string | undefined): GpuErrors {
  const rows = outputOf(ECC_TOOL)
    .split("\n")
    .map((line) => line.trim().split(", "))
    .filter(({ length }) => length === FIELDS.length);
  const row = rows.find(([id]) => id === uuid) ?? sole(rows);
  if (!row) return { facts: factsOf({ "ECC and Xid": "not known" }), isUnhealthy: false, isWhole: false };
  const [ecc, xids] = [eccOf(row), xidsOf(outputOf(XID_TOOL), row[1] ?? "")];
  return {
    facts: factsOf({ ECC: ecc.text, Xid: xids.text }),
    isUnhealthy: ecc.isBad || xids.isBad,
    isWhole: ecc.isCounted && xids.isWhole,
  };
}
