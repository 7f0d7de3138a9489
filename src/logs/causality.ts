/** Which sightings are one fault, and which follow from which. */
import { areDifferent } from "./process.js";
import { cameBefore, isDeviceFault, type Sighting } from "./sighting.js";

/** Peers of a failed rank wait for up to half an hour by default before they give up. */
const SAME_JOB_MS = 3600_000;

/** Loose files go with anything. Two scenes go together only when they are ranks of one job. */
export function ofOneJob({ scene: a }: Sighting, { scene: b }: Sighting): boolean {
  if (!a || !b || a.folder === b.folder) return true;
  if (a.process.job !== b.process.job || a.process.rank === b.process.rank) return false;
  return Math.abs(Date.parse(a.created) - Date.parse(b.created)) < SAME_JOB_MS;
}

/** Whether `other` is a second account, by another rule or reader, of the fault that `lead` names. */
export function isSameFault(lead: Sighting, other: Sighting): boolean {
  if (other.rule === undefined || other.rule === lead.rule || !vendorsAgree(lead, other)) return false;
  const sameCategory = lead.finding.category === other.finding.category;
  // One build may fail in many ways, each unrelated to the last.
  if (lead.finding.compiler && other.finding.compiler) return quoteOneLine(lead, other);
  if (other.role !== "cause") {
    const oneVoice = other.role === "aftermath" && !areDifferent(lead.finding.process, other.finding.process);
    return sameCategory && lead.role === other.role && (lead.rule === undefined || oneVoice);
  }
  if (lead.rule === undefined && lead.scene && lead.scene.folder === other.scene?.folder && sameCategory) return true;
  if (!sameCategory && !(lead.rule === undefined && isDeviceFault(lead) && isProgramFault(other))) return false;
  // An assert's text names the function that holds it, which need not be the kernel.
  const kernelsAgree = mayBeOneKernel(lead, other) || (sameCategory && other.finding.category === "device-assert");
  return kernelsAgree && !onDifferentDevices(lead, other);
}

/** Whether `later` is an error that `lead` brought about. */
export function follows(later: Sighting, lead: Sighting): boolean {
  if (later.role === "cause") return followsHardware(later, lead);
  if (later.role !== "symptom") return true;
  if (!vendorsAgree(lead, later)) return false;
  if (lead.finding.category === later.finding.category) return true;
  if (isDeviceFault(lead) || lead.finding.category === "hang" || !isDeviceFault(later)) return true;
  // A kernel that reads a peer's memory faults when the peer exits. A process's own allocation or compile error, if
  // it lived on to fault, is another matter.
  return later.precedence < 0 || (areDifferent(lead.finding.process, later.finding.process) && cameBefore(lead, later));
}

export function namesSameKernel({ finding: a }: Sighting, { finding: b }: Sighting): boolean {
  const names = ({ kernel }: typeof a) =>
    [kernel?.name, kernel?.symbol, kernel?.operator].flatMap((name) => name || []);
  const plain = (name: string) => /([\w$]+)(?:<.*)?$/.exec(name)?.[1] ?? name;
  return names(a).some((one) => names(b).some((two) => one.includes(plain(two)) || two.includes(plain(one))));
}

function quoteOneLine({ finding: a }: Sighting, { finding: b }: Sighting): boolean {
  return a.evidence.some((one) => b.evidence.some((two) => one.text === two.text));
}

function mayBeOneKernel(a: Sighting, b: Sighting): boolean {
  return !a.finding.kernel || !b.finding.kernel || namesSameKernel(a, b);
}

function followsHardware(later: Sighting, lead: Sighting): boolean {
  const failed = lead.finding.category === "hardware" && (isDeviceFault(later) || later.finding.category === "hang");
  return failed && cameBefore(lead, later) && !onDifferentDevices(lead, later);
}

function isProgramFault(sighting: Sighting): boolean {
  return isDeviceFault(sighting) && sighting.finding.category !== "hardware";
}

function vendorsAgree({ finding: a }: Sighting, { finding: b }: Sighting): boolean {
  return a.vendor === b.vendor || a.vendor === "none" || b.vendor === "none";
}

/** By the kernel log's PCI addresses. A UUID cannot be compared with one. */
function onDifferentDevices(a: Sighting, b: Sighting): boolean {
  const [one, two] = [a, b].map(({ finding }) => /\w\w:\w\w(?=(?:\.\d)?$)/.exec(finding.process?.deviceId ?? "")?.[0]);
  return one !== undefined && two !== undefined && one.toLowerCase() !== two.toLowerCase();
}
