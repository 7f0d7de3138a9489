/** The faulting address among the kernel's buffers. They span terabytes, so the order is true and the scale is not. */
import { WILD_DISTANCE } from "../../model/kernel.js";
import type { Finding } from "../../model/report.js";
import { formatBytes, hex, plural } from "../../util/units.js";
import { joined } from "../../util/words.js";
import { buffersOf, describeShape } from "../../wording/phrases.js";
import { type Content, html, type Markup } from "./markup.js";

const MAX_REGIONS = 5;

interface Region {
  name: string;
  detail: string;
  start: bigint;
  /** Absent where only the pointer is known. */
  end?: bigint;
  /** The address was derived from it. */
  origin: boolean;
}

export function addressPicture(finding: Finding): Content {
  const { access } = finding;
  const address = asAddress(access?.address);
  if (address === undefined || !["global", "generic", undefined].includes(access?.space)) return undefined;
  const all = regionsOf(finding);
  if (all.length === 0) return undefined;
  const regions = nearest(all, address);
  const holder = regions.find((region) => holds(region, address)) ?? regions.find((region) => mayHold(region, address));
  const what = joined([access?.kind ?? "access", access?.bytes !== undefined && plural(access.bytes, "byte")]);
  const fault: Region = { name: what, detail: "the fault", start: address, end: address, origin: false };
  const row = (holder ? regions : [...regions, fault]).sort((a, b) => Number(a.start - b.start));
  const columns = row.map((region) => `minmax(120px, ${region === fault ? 3 : widthOf(region)}fr)`);
  const cells = row.map((region, at) => [
    at > 0 && gap(row.slice(0, at), region),
    box(region, region === fault ? "fault" : region.origin && "origin", region === holder && pin(region, address)),
  ]);
  const origin = regions.find((region) => region.origin);
  const reference = origin ?? holder;
  const hidden = all.length - regions.length;
  const distance = reference ? distanceFrom(reference, address, finding.category === "misaligned-address") : "";
  return html`<figure><div class="scroll" role="group" aria-label="Address space" tabindex="0">
    <div class="space" style="grid-template-columns: ${columns.join(" minmax(76px, 2fr) ")}">
      ${reference && leap(row.indexOf(reference), row.indexOf(holder ?? fault), distance)}${cells}
    </div></div>
    <figcaption class="soft">In address order, not to scale.${hidden > 0 && ` ${plural(hidden, "buffer")} farther away not drawn.`}</figcaption>
  </figure>`;
}

function asAddress(text: string | undefined): bigint | undefined {
  return text !== undefined && /^0x[0-9a-f]{1,16}$/i.test(text) ? BigInt(text) : undefined;
}

function regionsOf(finding: Finding): Region[] {
  const blamed = finding.access?.argument;
  return buffersOf(finding).flatMap(({ name, index, buffer = {}, pointer, whole }): Region[] => {
    const start = asAddress(buffer.address ?? pointer);
    const origin = whole && index === blamed;
    const known = buffer.address !== undefined && buffer.bytes !== undefined;
    if (start === undefined || !(known || origin)) return [];
    const detail = joined([describeShape(buffer), buffer.state]) || (start === 0n ? "null" : "size not known");
    return [{ name, detail, start, end: known ? start + BigInt(buffer.bytes ?? 0) : undefined, origin }];
  });
}

const holds = ({ start, end = start }: Region, address: bigint): boolean => start <= address && address < end;

const mayHold = ({ start, end }: Region, address: bigint): boolean =>
  end === undefined && start > 0n && start <= address && address - start <= WILD_DISTANCE;

/** The buffer that the address came from, then those closest to it. */
function nearest(regions: Region[], address: bigint): Region[] {
  const distance = (region: Region): number =>
    region.origin ? -2 : holds(region, address) ? -1 : Math.abs(Number(region.start - address));
  return regions.toSorted((a, b) => distance(a) - distance(b)).slice(0, MAX_REGIONS);
}

function widthOf({ start, end = start }: Region): number {
  return Math.max(2, Math.round(Math.log2(Number(end - start) + 1) / 4));
}

function distanceFrom(region: Region, address: bigint, isExact: boolean): string {
  const { name, start, end } = region;
  const size = (bytes: bigint): string => (isExact ? plural(bytes, "byte") : formatBytes(bytes));
  if (address < start) return `${size(start - address)} before the start of ${name}`;
  if (holds(region, address) || mayHold(region, address)) return `${size(address - start)} into ${name}`;
  if (end === undefined) return `${size(address - start)} past ${name}`;
  return `${address === end ? "just" : size(address - end)} past the end of ${name}`;
}

/** A bracket over the row, from one box to another. Boxes stand in the odd columns. */
function leap(from: number, to: number, label: string): Markup {
  const columns = `${2 * Math.min(from, to) + 1} / ${2 * Math.max(from, to) + 2}`;
  const direction = from === to ? "within" : from < to ? "up" : "down";
  return html`<div class="leap ${direction}" style="grid-column: ${columns}"><span>${label}</span></div>`;
}

function gap(before: Region[], next: Region): Markup {
  const bytes = Math.min(...before.map(({ start, end = start }) => Number(next.start - end)));
  return html`<div class="gap">${bytes > 0 ? formatBytes(bytes) : bytes === 0 ? "adjacent" : "overlap"}</div>`;
}

function pin({ start, end }: Region, address: bigint): Markup {
  const percent = end === undefined ? (address > start ? 50 : 0) : Number(((address - start) * 100n) / (end - start));
  return html`<i class="pin" style="left: ${percent}%" title="${hex(address)}"></i>`;
}

function box({ name, detail, start, end }: Region, kind: string | false, marker?: Content): Markup {
  return html`<div class="region ${kind}${end === undefined && " open"}">${marker}<b>${name}</b><span>${detail}</span><code>${hex(start)}</code></div>`;
}
