/** What to say of a log that shows a failure, but no accelerator's or compiler's. */

import { describeRanks } from "../util/ranks.js";
import { type Observation, ranksOf } from "./observations.js";

const FIRST_ERRORS = 2;

/** The first errors, and the last, which is the likeliest to have ended the program. */
export function notesOn(ordinary: Observation[], [peerError]: Observation[]): string[] {
  const shown = new Set([...ordinary.slice(0, FIRST_ERRORS), ...ordinary.slice(-1)]);
  const notes = [...shown].map((error) => [sentenceOn(error), ...error.finding.advice].join(" "));
  return peerError ? [...notes, `${sentenceOn(peerError)} That happens when another process has ended.`] : notes;
}

export function notesOnSurvived(errors: Observation[]): string[] {
  return errors.slice(0, FIRST_ERRORS).map((error) => `${sentenceOn(error)} The program went on past that.`);
}

function sentenceOn(observation: Observation): string {
  const { finding, file, line } = observation;
  const ranks = ranksOf(observation);
  const who = ranks.length > 0 ? `, ${describeRanks(ranks)}` : "";
  return `${file}:${line}${who}: ${finding.summary}`.replace(/\.?$/, ".");
}
