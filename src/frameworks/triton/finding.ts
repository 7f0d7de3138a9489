/** What a recorded launch shows: an overrun, a result that differs from the interpreter's, or neither. */

import { newFinding } from "../../model/finding.js";
import type { Argument } from "../../model/kernel.js";
import type { Finding } from "../../model/report.js";
import { summarise } from "../../tensors/summary.js";
import { describeDisagreement } from "./accuracy.js";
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
  const overrun = launch.interpreter?.overrun;
  const fields = overrun ? describeOverrun(launch, overrun) : describeDisagreement(launch);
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
  const { rawAddresses, overrun, programs = programCount(launch) } = interpreter;
  return [
    rawAddresses && `\`${kernel}\` makes pointers from numbers, and accesses through those were not checked.`,
    !overrun &&
      programs < programCount(launch) &&
      `The interpreter had time for ${programs} of the ${programCount(launch)} programs of \`${kernel}\`, the last among them. Only what those wrote was compared.`,
  ].filter((text) => typeof text === "string");
}
