/** Puts a sighting into a scene. */
import type { Run } from "../../../platform/capture.js";
import type { SceneWriter } from "../../../scene/writer.js";
import type { Census } from "../census.js";
import { STACKS_FILE, type StacksFile, stacksText } from "../stacks/file.js";
import { intoGroups, withOthers } from "./ranks.js";
import type { Sighting } from "./sighting.js";

export function startStuckScene(
  run: Run,
  census: Census,
  sighting: Sighting,
  trigger: StacksFile["trigger"],
): SceneWriter {
  const { processes, time, of } = sighting;
  // Only what has just been seen is still where it was.
  if (trigger === "hang") for (const process of processes) census.addNative(process);
  const lead = of?.view.standstill?.absent.find(({ place }) => place) ?? of?.view.own[0];
  const env = census.joined.get(lead?.family?.[0]?.pid ?? 0)?.env;
  const scene = run.startScene({
    vendor: "none",
    label: "stuck",
    env: env && { ...run.env, ...env },
    process: lead && { rank: lead.rank },
    isTentative: trigger === "hang",
  });
  const heard = of && [...of.view.others, ...of.job.notices.flatMap(({ groups }) => groups)];
  const file = {
    ...{ trigger, time: time.toISOString(), hangSeconds: run.settings.hangSeconds, processes },
    ...(of && { job: { job: of.job.id, size: of.job.size }, others: intoGroups(withOthers([], heard ?? [])) }),
  };
  scene.write(STACKS_FILE, stacksText(file));
  return scene;
}
