/** What held the device's memory when it ran out, and the request, on one scale. */
import { heldBy, type Memory, SHOWN_SHARE, shownHolders } from "../../model/memory.js";
import type { Finding } from "../../model/report.js";
import { sumOf } from "../../util/lists.js";
import { formatBytes } from "../../util/units.js";
import { type Content, html, prose } from "./markup.js";

const MAX_HOLDERS = 6;

interface Part {
  label: string;
  bytes: number;
  kind: "blamed" | "held" | "cached" | "foreign" | "free" | "request";
}

function tensorParts(memory: Memory, blamed: string | undefined): Part[] {
  const { live = 0 } = memory;
  const named = shownHolders(memory)
    .slice(0, MAX_HOLDERS)
    .map((holder): Part => {
      const { name, kind, savedBytes } = holder;
      const what = kind === "tensor" || kind === "container" ? "" : `: ${kind.replace("-", " ")}`;
      const label = `\`${name}\`${what}${savedBytes ? ", with saved activations" : ""}`;
      return { label, bytes: heldBy(holder), kind: name === blamed ? "blamed" : "held" };
    });
  const rest = live - sumOf(named, ({ bytes }) => bytes);
  const hasRest = named.length === 0 || rest >= SHOWN_SHARE * live;
  const label = named.length > 0 ? "other tensors" : "tensors";
  return hasRest ? [...named, { label, bytes: rest, kind: "held" }] : named;
}

export function memoryPicture({ memory, causes = [] }: Finding): Content {
  if (!memory?.total) return undefined;
  const { total, limit, requested = 0, cached = 0, free = 0 } = memory;
  const leak = causes.find((cause) => cause.kind === "leak");
  const all: Part[] = [
    ...tensorParts(memory, leak?.buffer.name),
    { label: "cached, unused", bytes: cached, kind: "cached" },
    { label: "outside the pool", bytes: memory.outsidePool ?? 0, kind: "foreign" },
    { label: "other processes", bytes: memory.otherProcesses ?? 0, kind: "foreign" },
    { label: "other processes, or outside the pool", bytes: memory.elsewhere ?? 0, kind: "foreign" },
    { label: "free", bytes: free, kind: "free" },
    { label: "the request that failed", bytes: requested, kind: "request" },
  ];
  const scale = Math.max(total, requested);
  const percent = (bytes: number): string => ((100 * bytes) / scale).toFixed(2);
  const parts = all.filter(({ bytes }) => bytes > 0);
  const rows = parts.map(({ label, bytes, kind }, at) => {
    const before = kind === "request" ? 0 : sumOf(parts.slice(0, at), (part) => part.bytes);
    return html`<li class="${kind}"><span>${prose(label)}</span><b>${formatBytes(bytes)}</b>
      <span class="share"><i style="left: ${percent(before)}%; width: ${percent(bytes)}%"></i></span></li>`;
  });
  const cap = limit !== undefined && ` PyTorch's pool is capped at ${formatBytes(limit)}.`;
  return html`<ol class="memory">${rows}</ol>
    <p class="soft">The bars above the request add up to the device's ${formatBytes(total)}.${cap}</p>`;
}
