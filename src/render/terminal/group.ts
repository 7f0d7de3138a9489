/** Faults by signature, the commonest first, under any machine that they point at. */
import type { FaultGroup, Grouping, SuspectMachine } from "../../model/group.js";
import { sumOf } from "../../util/lists.js";
import { plural } from "../../util/units.js";
import { joined } from "../../util/words.js";
import { CATEGORY_NAMES } from "../../wording/phrases.js";
import { firstOf, headline, labelled, paragraphs, type TerminalStyle } from "./style.js";

const MAX_GROUPS = 20;
const MAX_NAMES = 5;

export function renderGrouping({ inputs, groups, suspects, notes }: Grouping, style: TerminalStyle): string {
  const faults = sumOf(groups, ({ count }) => count);
  const total = `${plural(faults, "fault")} with ${plural(groups.length, "signature")} in ${plural(inputs, "input")}`;
  return paragraphs([
    [total],
    ...suspects.map((suspect) => headline("suspect", "yellow", describeSuspect(suspect), style)),
    ...firstOf(
      groups.map((group) => groupLines(group, style)),
      MAX_GROUPS,
      (more) => [`… ${more} more signatures in --json`],
    ),
    notes.flatMap((note) => headline("note", "cyan", note, style)),
  ]);
}

function groupLines(group: FaultGroup, style: TerminalStyle): string[] {
  const { firstSeen, lastSeen, hosts } = group;
  const rows = Object.entries({
    signature: `${group.signature}, ${CATEGORY_NAMES[group.category]}`,
    seen: joined([firstSeen && toMinute(firstSeen), lastSeen !== firstSeen && lastSeen && toMinute(lastSeen)], " to "),
    hosts: listed(hosts.map(({ host, count }) => `${host} (${count})`)),
    first: group.examples[0],
  }).flatMap(([label, text]) => (text ? { label, text } : []));
  return [...headline(`${group.count}×`, "red", group.summary, style), ...labelled(rows, style)];
}

function describeSuspect({ host, device, kernels, count }: SuspectMachine): string {
  const machine = joined([device && `device ${device}`, host], " on ");
  return (
    `${machine} may be failing: ${plural(count, "fault")} in ${plural(kernels.length, "kernel")} ` +
    `that seldom or never fault elsewhere (${listed(kernels)}). Read its kernel log, and test it before it gets more work.`
  );
}

function listed(names: string[]): string {
  return firstOf(names, MAX_NAMES, (more) => `${more} more`).join(", ");
}

function toMinute(time: string): string {
  return time.replace(/T(\d\d:\d\d)[\d:.]*/, " $1").replace(/Z$/, " UTC");
}
