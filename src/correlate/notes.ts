/** What to say of the failures that are no findings. */

import type { Ending } from "../model/report.js";
import { describeRanks } from "../util/ranks.js";
import { type Observation, ranksOf } from "./observations.js";

const FIRST_ERRORS = 2;

export function endingOf(observation: Observation): Ending {
  const { process, evidence, advice } = observation.finding;
  return { summary: summaryOf(observation), ...(process && { process }), evidence, advice };
}

/** The first errors, and the last. */
export function notesOn(errors: Observation[]): string[] {
  const shown = new Set([...errors.slice(0, FIRST_ERRORS), ...errors.slice(-1)]);
  return [...shown].map((error) => [sentenceOn(error), ...error.finding.advice].join(" "));
}

export function notesOnSurvived(errors: Observation[]): string[] {
  const worthTelling = errors.filter(({ failure }) => !failure || failure.says === "reason");
  return worthTelling.slice(0, FIRST_ERRORS).map((error) => {
    const { role, finding } = error;
    const line = role === "warning" ? ` (\`${finding.evidence[0]?.text.slice(0, 200).replaceAll("`", "'")}\`)` : "";
    return `${sentenceOn(error, line)} The program went on past that.`;
  });
}

function summaryOf({ finding, runs }: Observation): string {
  return runs ? `in run ${runs.first} of ${runs.of}, ${finding.summary}` : finding.summary;
}

function sentenceOn(observation: Observation, more = ""): string {
  const { file, line } = observation;
  const ranks = ranksOf(observation);
  const who = ranks.length > 0 ? `, ${describeRanks(ranks)}` : "";
  return `${file}:${line}${who}: ${summaryOf(observation)}${more}`.replace(/\.?$/, ".");
}
