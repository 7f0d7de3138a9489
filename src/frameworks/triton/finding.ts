/** What a recorded launch shows: an overrun, a wrong mask, a target that it does not fit, a wrong result, or none. */

import { newFinding } from "../../model/finding.js";
import type { Argument } from "../../model/kernel.js";
import type { Finding } from "../../model/report.js";
import { summarise } from "../../tensors/summary.js";
import { plural } from "../../util/units.js";
import { describeDisagreement } from "./accuracy.js";
import { describeDefect } from "./defects.js";
import { describeMisfit } from "./fit.js";
import { programCount, type TritonLaunch, vendorOf } from "./launch.js";
import { describeOverrun } from "./overrun.js";

const SUMMARISED_ELEMENTS = 2 ** 21;

function summarisedArguments({ arguments: all, tensors }: TritonLaunch): Argument[] {
  return all.map((argument) => {
    const named = (tensor: { name: string }) => tensor.name === argument.name;
    const output = tensors.device.find(named);
    const tensor = output ?? tensors.inputs.find(named);
    if (!argument.buffer || !tensor) return argument;
    const summary = summarise(tensor, SUMMARISED_ELEMENTS);
    return { ...argument, buffer: { ...argument.buffer, ...(output && { role: "output" }), summary } };
  });
}

export function findingOf(launch: TritonLaunch): Finding | undefined {
  const { overrun, defect } = launch.interpreter ?? {};
  const fields =
    (overrun && describeOverrun(launch, overrun)) ??
    (defect && describeDefect(launch, defect)) ??
    describeMisfit(launch) ??
    describeDisagreement(launch);
  if (!fields) return undefined;
  const { device, kernel, grid, pid, hostStack } = launch;
  return newFinding({
    vendor: vendorOf(launch),
    basis: "dump",
    process: { pid, device: device?.index, deviceName: device?.name, stack: hostStack },
    kernel: { name: kernel, language: "triton", grid },
    arguments: summarisedArguments(launch),
    ...fields,
  });
}

export function wideningNote(kernels: string, wasCompared: boolean): string {
  const tolerance = wasCompared ? ", with bfloat16's tolerance" : "";
  return `The interpreter lacks bfloat16, so ${kernels} ran widened to float32${tolerance}.`;
}

/** What of this launch the interpreter left unchecked. */
export function limitsOf(launch: TritonLaunch): string[] {
  const { kernel, interpreter } = launch;
  if (!interpreter || interpreter.error) return [];
  const { rawAddresses, overrun, defect, sampled, afterSampling, indexSources } = interpreter;
  const { programs = programCount(launch) } = interpreter;
  const share = `${programs} of the ${plural(programCount(launch), "program")} of \`${kernel}\``;
  return [
    rawAddresses && `\`${kernel}\` makes pointers from numbers, and accesses through those were not checked.`,
    !overrun &&
      !sampled &&
      programs < programCount(launch) &&
      `The interpreter had time for ${share}, the last among them. Only what those wrote was compared.`,
    sampled === "launch" &&
      `A long launch was sampled, the grid's ends first: only ${share} ran to their end. Its outputs are incomplete, so the program's own checks of them mean nothing. Use smaller inputs, or raise --sample-after.`,
    afterSampling &&
      (overrun || defect) &&
      indexSources.length > 0 &&
      `An earlier launch was sampled. If \`${kernel}\` took its indices from that one's incomplete outputs, it may be sound.`,
  ].filter((text) => typeof text === "string");
}
