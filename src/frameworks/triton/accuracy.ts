/** Compares a launch's outputs on the device with the interpreter's. */

import { findDtype } from "../../formats/tensor/dtype.js";
import { type Cause, suspected } from "../../model/cause.js";
import type { Fact } from "../../model/common.js";
import { figureLines, type TensorComparison } from "../../model/comparison.js";
import { type FindingFields, signatureOf } from "../../model/finding.js";
import { compareTensors } from "../../tensors/diff/compare-tensors.js";
import { plural } from "../../util/units.js";
import { programCount, type TritonLaunch, vendorOf } from "./launch.js";

const MAX_SHARE_OF_TIES = 0.01;

function compareOutputs(launch: TritonLaunch, extraDtypes: string[] = []): TensorComparison[] {
  // A result is no more exact than the narrowest float that it was computed in.
  const { widened, float8Dot, toFloat16, toFloat8 } = launch.interpreter ?? {};
  const narrow = [(widened || float8Dot) && "bfloat16", toFloat16 && "float16", toFloat8 && "float8_e4m3fn"];
  const takesFloat16 = launch.arguments.some(({ buffer }) => buffer?.dtype === "float16");
  const computedIn = [...narrow, takesFloat16 && "float16", ...extraDtypes].flatMap(
    (name) => (name && findDtype(name)) || [],
  );
  return launch.arguments.flatMap(({ name }) => {
    const [device, reference] = [launch.tensors.device, launch.tensors.interpreter].map((set) =>
      set.find((tensor) => tensor.name === name),
    );
    if (!device || !reference) return [];
    return compareTensors(device, reference, { computedIn, labels: ["the device's result", "the interpreter's"] });
  });
}

/** A float within rounding of a half may go to either integer. Truncating in place of rounding changes far more. */
function isOnlyTies(launch: TritonLaunch, { a, figures }: TensorComparison): boolean {
  if (!launch.interpreter?.toInteger || !/int/.test(a.dtype) || figures?.absolute?.error !== 1) return false;
  return figures.mismatched <= MAX_SHARE_OF_TIES * figures.compared;
}

/** The two sum in different orders, so what rounding explains is no disagreement. */
function disagreements(launch: TritonLaunch, extraDtypes?: string[]): TensorComparison[] {
  return compareOutputs(launch, extraDtypes).filter(
    (output) => output.verdict === "different" && output.pattern?.kind !== "rounding" && !isOnlyTies(launch, output),
  );
}

function suspectsOf(launch: TritonLaunch, output: TensorComparison): Cause[] {
  const { tf32, atomics } = launch.interpreter ?? {};
  // bfloat16's rounding is the nearest bound that covers TF32's.
  const isSmall = () => !disagreements(launch, ["bfloat16"]).some((other) => other.name === output.name);
  if (tf32 && vendorOf(launch) === "nvidia" && isSmall()) return suspected({ kind: "tf32" });
  return suspected(
    !!atomics && { kind: "atomic-order" },
    programCount(launch) > 1 && { kind: "program-race" },
    { kind: "thread-race" },
    { kind: "masked-load" },
  );
}

export function describeDisagreement(launch: TritonLaunch): Omit<FindingFields, "vendor"> | undefined {
  const [output, ...others] = disagreements(launch);
  if (!output?.figures) return undefined;
  const { mismatched, compared } = output.figures;
  const facts: Fact[] = figureLines(output, ["device", "interpreter"]).map((line) => ({ ...line, share: "data" }));
  if (output.pattern) facts.unshift({ label: "pattern", value: output.pattern.text, share: "data" });
  if (others.length > 0) {
    facts.push({ label: "also wrong", value: others.map(({ name }) => name).join(", "), share: "symbols" });
  }
  return {
    category: "accuracy",
    summary: `\`${launch.kernel}\` gives another \`${output.name}\` on the device than in the interpreter: ${mismatched} of ${plural(compared, "element")} differ`,
    signature: signatureOf("triton-accuracy", launch.kernel, output.name),
    facts,
    causes: suspectsOf(launch, output),
    advice: [
      "In the scene, `faultscene compare triton/device.safetensors triton/interpreter.safetensors --html errors.html` draws where they differ.",
    ],
  };
}
