/** A NaN that `--nan` placed comes before the assert that later meets it, though its scene may be the newer. */
import { areDifferent } from "../logs/process.js";
import type { Finding } from "../model/report.js";
import type { Incident } from "./incident.js";
import type { Observation } from "./observations.js";

const NOT_FINITE = /\b(?:nan|inf)\b/i;
/** The NaN's scene may be saved only when the process has ended. */
const SAME_PROCESS_MS = 600_000;

function isAboutNonFinite({ causes = [], evidence }: Finding): boolean {
  const texts = [...causes.map(({ element }) => element?.value ?? ""), ...evidence.map(({ text }) => text)];
  return texts.some((text) => NOT_FINITE.test(text));
}

function inOneProcess({ scene: a }: Observation, { scene: b, finding }: Observation): boolean {
  if (!a || !b || a.process.pid !== b.process.pid || areDifferent(a.process, finding.process)) return false;
  return a.process.host === b.process.host && Math.abs(Date.parse(a.created) - Date.parse(b.created)) < SAME_PROCESS_MS;
}

/** An assert ends a process's use of the device, so all that it logs of asserts is of that one. */
export function withAssertsUnderNan(incidents: Incident[]): Incident[] {
  const taken = new Set<Incident>();
  for (const nan of incidents.filter(({ lead }) => lead.finding.nonFinite)) {
    const asserts = incidents.filter(
      ({ lead }) => lead.finding.category === "device-assert" && inOneProcess(nan.lead, lead),
    );
    const met = asserts.find(({ lead }) => isAboutNonFinite(lead.finding));
    if (!met) continue;
    nan.consequences.push(met.lead, ...met.consequences);
    for (const each of asserts) taken.add(each);
  }
  return incidents.filter((incident) => !taken.has(incident));
}
