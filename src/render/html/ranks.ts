/** What each rank did, on a common time axis where the logs gave times. */
import type { RankEvent } from "../../model/job.js";
import type { Finding } from "../../model/report.js";
import { foldRanks } from "../../wording/phrases.js";
import { type Content, html, prose } from "./markup.js";

const MAX_UNFOLDED_RANKS = 16;

export function rankTimeline({ ranks = [] }: Finding): Content {
  if (ranks.length === 0) return undefined;
  const times = timesOf(ranks);
  const [start, end] = [Math.min(...times), Math.max(...times)];
  const percent = (time: number): number => (end > start ? Math.round(((time - start) / (end - start)) * 100) : 0);
  const states = ranks.map(({ state }) => state);
  // The report's order of states puts the cause first. Within one, the order was that of the files' names.
  const sorted = ranks.toSorted(
    (a, b) => states.indexOf(a.state) - states.indexOf(b.state) || (a.rank ?? 0) - (b.rank ?? 0),
  );
  const groups = ranks.length > MAX_UNFOLDED_RANKS ? foldRanks(sorted) : sorted.flatMap((event) => foldRanks([event]));
  const rows = groups.map(({ who, state, text, events }) => {
    const own = timesOf(events);
    const dots = [...new Set(own.map(percent))].map((left) => html`<i style="left: ${left}%"></i>`);
    const delay = own.length > 0 && `+${duration(Math.min(...own) - start)}`;
    return html`<li class="${state}"><b>${who}</b><span class="state">${state}</span>
      ${times.length > 0 && html`<span class="track">${dots}</span><span class="soft">${delay}</span>`}
      <span class="said soft">${prose(text)}</span></li>`;
  });
  const first = ranks.find((event) => timesOf([event])[0] === start)?.time;
  return html`<ol class="ranks">${rows}</ol>${first && html`<p class="soft">Times count from ${first}, by each host's own clock.</p>`}`;
}

function timesOf(events: RankEvent[]): number[] {
  // A time with no zone is read as UTC, so that the page is the same wherever it is made.
  const parse = (time: string): number => Date.parse(/(?:Z|[+-]\d\d:?\d\d)$/.test(time) ? time : `${time}Z`);
  return events.flatMap(({ time }) => (time ? parse(time) : [])).filter(Number.isFinite);
}

function duration(milliseconds: number): string {
  const seconds = milliseconds / 1000;
  return seconds < 120 ? `${Number(seconds.toPrecision(3))} s` : `${Number((seconds / 60).toFixed(1))} min`;
}
