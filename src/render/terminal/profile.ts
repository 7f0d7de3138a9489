/** A profile, and the difference between two, in the terminal. */

import type { DeviceTime, KernelChange, KernelTime, OperatorTime, Profile, ProfileDiff } from "../../model/profile.js";
import { sumOf } from "../../util/lists.js";
import { plural } from "../../util/units.js";
import { joined } from "../../util/words.js";
import { clip } from "../../wording/safe-text.js";
import { aligned, firstOf, headline, labelled, paint, paragraphs, type Row, type TerminalStyle } from "./style.js";

const DEFAULT_WIDTH = 140;
const DEVICES_SHOWN = 4;
const GAPS_SHOWN = 3;
/** Advice on an operator with a smaller share of the time is not worth reading. */
const MIN_ADVISED_SHARE = 0.01;

function formatTime(us: number): string {
  const [scale, unit] = Math.abs(us) >= 1e6 ? [1e6, "s"] : Math.abs(us) >= 1e3 ? [1e3, "ms"] : [1, "us"];
  return `${(us / scale).toFixed(3)} ${unit}`;
}

const percent = (share: number) => `${(100 * share).toFixed(1)}%`;
const signed = (text: string) => (text.startsWith("-") ? text : `+${text}`);

/** A C++ kernel's name without the words that every one of PyTorch's has, so that what tells it apart shows. */
function shortName(name: string, length: number): string {
  return clip(name.replace(/^void |\bat::(?:native::)?|\(anonymous namespace\)::|\bc10::/g, ""), length);
}

/** Numbers to the right, and the last column, a name, cut to what room is left. */
function numberTable(rows: string[][], style: TerminalStyle): string[] {
  const widths = (rows[0] ?? []).slice(0, -1).map((_, at) => Math.max(...rows.map((row) => row[at]?.length ?? 0)));
  const room = Math.max(30, (style.width ?? DEFAULT_WIDTH) - widths.reduce((sum, width) => sum + width + 2, 3));
  const cells = rows.map((row) => [
    ...widths.map((width, at) => (row[at] ?? "").padStart(width)),
    shortName(row.at(-1) ?? "", room),
  ]);
  return aligned(cells, style, (row) => (row === 0 ? "dim" : undefined));
}

function timesTable(profile: Profile, top: number, style: TerminalStyle): string[] {
  const times: (KernelTime & Partial<OperatorTime>)[] = profile.operators ?? profile.kernels;
  const hasPipes = times.some(({ bound }) => bound);
  const rows = times.slice(0, top).map(({ totalUs, share, calls, meanUs, name, bound }) => {
    const pipe = bound && `${bound.pipe} ${bound.ratio.toFixed(2)}${bound.saturated ? "" : " (not full)"}`;
    return [formatTime(totalUs), percent(share), String(calls), formatTime(meanUs), pipe ?? "", name];
  });
  const rest = times.slice(top);
  const sum = (field: "totalUs" | "share" | "calls") => sumOf(rest, (time) => time[field]);
  const others = [
    formatTime(sum("totalUs")),
    percent(sum("share")),
    String(sum("calls")),
    "",
    "",
    `… ${rest.length} more`,
  ];
  const header = [
    "time",
    "share",
    "calls",
    "mean",
    hasPipes ? "busiest pipe" : "",
    profile.operators ? "operator" : "name",
  ];
  return numberTable([header, ...rows, ...(rest.length > 0 ? [others] : [])], style);
}

function deviceBlock({ name, spanUs, busyUs, idleUs, gaps, launchBound }: DeviceTime, style: TerminalStyle): string[] {
  const rows: Row[] = [
    {
      label: "busy",
      text: `${formatTime(busyUs)} of ${formatTime(spanUs)} (${percent(spanUs ? busyUs / spanUs : 1)}); idle ${formatTime(idleUs)}`,
    },
    ...gaps.slice(0, GAPS_SHOWN).map((gap, at) => ({
      label: at === 0 ? "longest gaps" : "",
      text: `${formatTime(gap.durationUs)} at ${formatTime(gap.startUs)}, before ${shortName(gap.before, 60)}`,
    })),
  ];
  const [worst] = launchBound?.stretches ?? [];
  if (launchBound && worst) {
    const waited =
      launchBound.basis === "timing"
        ? "the gaps outlast the kernels, as when the host launches too slowly"
        : "the device waited for the host's next launch";
    const scope = `${formatTime(launchBound.idleUs)} idle in ${plural(launchBound.count, "stretch", "stretches")} where ${waited}`;
    const example = `${launchBound.count > 1 ? "the worst has " : ""}${worst.launches} launches in ${formatTime(worst.durationUs)} from ${formatTime(worst.startUs)}`;
    rows.push(
      { label: "launch-bound", text: `${scope}: ${example}`, prose: true, tone: "yellow" },
      {
        label: "try",
        text: "fewer, larger launches: capture a graph, fuse kernels, or raise the batch size",
        prose: true,
      },
    );
  }
  return [`  ${paint(name, "bold", style)}`, ...labelled(rows, style, "    ")];
}

function adviceBlock(operators: OperatorTime[], style: TerminalStyle): string[] {
  const named = new Map<string, string[]>();
  for (const { name, advice } of operators.filter(({ share }) => share >= MIN_ADVISED_SHARE)) {
    for (const text of advice) named.set(text, [...(named.get(text) ?? []), name]);
  }
  return labelled(
    [...named].map(([text, names]) => ({ label: names.join(", "), text, prose: true })),
    style,
  );
}

const notesBlock = (notes: string[], style: TerminalStyle) =>
  notes.flatMap((note) => headline("note", "yellow", note, style));

const sourceOf = ({ files, format }: Profile) =>
  `${firstOf(files, 1, (more) => `${more} more`).join(" and ")} (${format})`;

export function renderProfile(profile: Profile, style: TerminalStyle, top: number): string {
  const { calls, totalUs, devices } = profile;
  const summary =
    calls > 0 ? `${formatTime(totalUs)} on the device in ${plural(calls, "call")}` : "calls on the host only";
  const hidden = devices.length - DEVICES_SHOWN;
  return paragraphs([
    [...headline("profile", "green", summary, style), `  ${paint(sourceOf(profile), "dim", style)}`],
    timesTable(profile, top, style),
    adviceBlock(profile.operators?.slice(0, top) ?? [], style),
    ...devices.slice(0, DEVICES_SHOWN).map((device) => deviceBlock(device, style)),
    notesBlock([...(hidden > 0 ? [`--json has ${plural(hidden, "more device")}.`] : []), ...profile.notes], style),
  ]);
}

function changeRow({ name, change, deltaUs, a, b }: KernelChange): string[] {
  const pair = (text: (time: KernelTime) => string) => [...new Set([a ? text(a) : "-", b ? text(b) : "-"])].join(" → ");
  const ratio = a && b && a.meanUs > 0 && /slower|faster/.test(change) ? signed(percent(b.meanUs / a.meanUs - 1)) : "";
  const cost = signed(formatTime(deltaUs));
  return [
    cost,
    ratio || change.replace("-", " "),
    pair(({ meanUs }) => formatTime(meanUs)),
    pair(({ calls }) => String(calls)),
    name,
  ];
}

export function renderProfileDiff({ a, b, changes, notes }: ProfileDiff, style: TerminalStyle, top: number): string {
  const costs = changes.filter(({ deltaUs }) => deltaUs > 0);
  const savings = changes.filter(({ deltaUs }) => deltaUs < 0).reverse();
  const table = (title: string, all: KernelChange[], limit: number) => {
    const rows = firstOf(all.map(changeRow), limit, (more) => ["", "", "", "", `… ${more} more`]);
    return all.length > 0 ? numberTable([[title, "change", "one call", "calls", "name"], ...rows], style) : [];
  };
  const growth = a.totalUs > 0 && `(${signed(percent(b.totalUs / a.totalUs - 1))})`;
  const summary = joined([`device time ${formatTime(a.totalUs)} → ${formatTime(b.totalUs)}`, growth], " ");
  const idle = ({ devices }: Profile) =>
    devices.length > 0 && `idle ${formatTime(sumOf(devices, ({ idleUs }) => idleUs))}`;
  const sides = [a, b].map((side, at) => ({ label: at ? "B" : "A", text: joined([sourceOf(side), idle(side)]) }));
  return paragraphs([
    headline(
      "profile",
      costs.length > 0 ? "yellow" : "green",
      `${summary}${costs.length > 0 ? "" : "; no kernel got slower"}`,
      style,
    ),
    labelled(sides, style),
    table("costs", costs, top),
    table("saves", savings, Math.ceil(top / 3)),
    notesBlock(notes, style),
  ]);
}
