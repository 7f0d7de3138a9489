/** What to say of a log that shows a failure, but no accelerator's or compiler's. */

import { ranksOf, type Sighting } from "../logs/observation.js";
import { describeRanks } from "../util/ranks.js";

const FIRST_ERRORS = 2;

/** The first errors, and the last, which is the likeliest to have ended the program. */
export function notesOn(ordinary: Sighting[], [peers]: Sighting[]): string[] {
  const shown = new Set([...ordinary.slice(0, FIRST_ERRORS), ...ordinary.slice(-1)]);
  const notes = [...shown].map((error) => [sentenceOn(error), ...error.finding.advice].join(" "));
  return peers ? [...notes, `${sentenceOn(peers)} That happens when another process has ended.`] : notes;
}

function sentenceOn(sighting: Sighting): string {
  const { finding, file, line } = sighting;
  const ranks = ranksOf(sighting);
  const who = ranks.length > 0 ? `, ${describeRanks(ranks)}` : "";
  return `${file}:${line}${who}: ${finding.summary}`.replace(/\.?$/, ".");
}
