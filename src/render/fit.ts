/** Keeps a view under a size limit, however large the report. */
import type { Report } from "../model/report.js";
import { clip } from "../wording/safe-text.js";

interface Limits {
  items: number;
  characters: number;
}

const TIGHTER_AND_TIGHTER: Limits[] = [
  { items: 4096, characters: 20_000 },
  { items: 512, characters: 4000 },
  { items: 128, characters: 1500 },
  { items: 32, characters: 800 },
  { items: 10, characters: 500 },
  { items: 4, characters: 200 },
  { items: 1, characters: 100 },
];
const MAX_NUMBERS = 256;

/** Renders the report, with its lists and texts cut ever shorter until the result fits. A note says so. */
export function fitted(report: Report, maxBytes: number, render: (report: Report) => string): string {
  let text = "";
  for (const limits of TIGHTER_AND_TIGHTER) {
    const cuts = { count: 0 };
    const short = shortened(report, limits, cuts) as Report;
    if (cuts.count > 0) {
      short.notes.push(
        `To fit, lists stop at ${limits.items} items and texts at ${limits.characters} characters. ` +
          "`faultscene explain --json` has them whole.",
      );
    }
    text = render(short);
    if (Buffer.byteLength(text) <= maxBytes) break;
  }
  return text;
}

function shortened(value: unknown, limits: Limits, cuts: { count: number }): unknown {
  if (typeof value === "string") {
    if (value.length > limits.characters) cuts.count++;
    return clip(value, limits.characters);
  }
  if (Array.isArray(value)) {
    // Part of a shape or a histogram would be a wrong one.
    const limit = typeof value[0] === "number" ? Math.max(limits.items, MAX_NUMBERS) : limits.items;
    if (value.length > limit) cuts.count++;
    return value.slice(0, limit).map((item) => shortened(item, limits, cuts));
  }
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shortened(item, limits, cuts)]));
}
