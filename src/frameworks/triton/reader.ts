/** Explains the launches that a Triton option of `run` saved, and reads `tl.device_print` output from any log. */
import type { StoredTensor } from "../../formats/tensor/tensor.js";
import type { Explanation, Reader, ReaderInputs } from "../../platform/reader.js";
import type { Scene } from "../../scene/open.js";
import { seemsToHavePrints } from "./prints/detect.js";

export const LAUNCH_ROLE = "triton-launch";
export const LAUNCH_FOLDER = "triton";

async function launchIn(scene: Scene | undefined) {
  const files = scene?.files.filter(({ role }) => role === LAUNCH_ROLE) ?? [];
  if (files.length === 0) return undefined;
  const { readLaunch } = await import("./launch.js");
  return readLaunch((name) => files.find(({ path }) => path === `${LAUNCH_FOLDER}/${name}`)?.source);
}

async function explainLaunch({ scene }: ReaderInputs): Promise<Explanation> {
  const launch = await launchIn(scene);
  if (!launch) return { findings: [], notes: [] };
  const { findingOf, limitsOf, wideningNote } = await import("./finding.js");
  const finding = findingOf(launch);
  const widened = finding?.category === "accuracy" && launch.check && launch.interpreter?.widened;
  const notes = [...(widened ? [wideningNote(`\`${launch.kernel}\``, true)] : []), ...limitsOf(launch)];
  return { findings: finding ? [finding] : [], notes };
}

async function launchTensors({ scene }: ReaderInputs): Promise<StoredTensor[]> {
  const { inputs = [], device = [], interpreter = [] } = (await launchIn(scene))?.tensors ?? {};
  const suffixed = (set: StoredTensor[], suffix: string) => set.map((one) => ({ ...one, name: one.name + suffix }));
  return [...inputs, ...suffixed(device, ".device"), ...suffixed(interpreter, ".interpreter")];
}

export const reader: Reader = {
  recognises: ({ head }) => head.toString("latin1", 0, 32).startsWith('{"faultsceneTritonLaunch"'),

  async explain(inputs) {
    const explanation = await explainLaunch(inputs);
    const logs = inputs.logs.filter(({ source }) => seemsToHavePrints(source));
    if (logs.length === 0) return explanation;
    const { printsIn, printsTable } = await import("./prints/prints.js");
    const { printed, notes } = printsIn(logs);
    return { ...explanation, notes: [...explanation.notes, ...notes], tables: printsTable(printed) };
  },

  async tensors(inputs) {
    const { printed, notes } = (await import("./prints/prints.js")).printsIn(inputs.logs);
    return { tensors: [...(await launchTensors(inputs)), ...printed.map(({ tensor }) => tensor)], notes };
  },
};
