/** Holds a launch's outputs on the device against the interpreter's. */
import { compareTensors } from "../../formats/tensor/diff/compare-tensors.js";
import { findDtype } from "../../formats/tensor/dtype.js";
import type { Fact } from "../../model/common.js";
import { figureLines, type TensorComparison } from "../../model/comparison.js";
import { type FindingFields, signatureOf } from "../../model/finding.js";
import { plural } from "../../model/units.js";
import { type Launch, programCount, vendorOf } from "./launch.js";

function compareOutputs(launch: Launch, extraDtypes: string[] = []): TensorComparison[] {
  // A result is no more exact than the narrowest float that it was computed in.
  const narrow = [
    ...(launch.interpreter?.widened ? ["bfloat16"] : []),
    ...(launch.arguments.some(({ buffer }) => buffer?.dtype === "float16") ? ["float16"] : []),
    ...extraDtypes,
  ];
  const computedIn = narrow.flatMap((name) => findDtype(name) ?? []);
  return launch.arguments.flatMap(({ name }) => {
    const [device, reference] = [launch.tensors.device, launch.tensors.interpreter].map((set) =>
      set.find((tensor) => tensor.name === name),
    );
    if (!device || !reference) return [];
    return compareTensors(device, reference, { computedIn, labels: ["the device's result", "the interpreter's"] });
  });
}

/** The two sum in different orders, so what rounding explains is no disagreement. */
const disagrees = ({ verdict, pattern }: TensorComparison) => verdict === "different" && pattern?.kind !== "rounding";

function suspectsOf(launch: Launch, output: TensorComparison): string[] {
  const { tf32, atomics } = launch.interpreter ?? {};
  // bfloat16's rounding is the nearest bound that covers TF32's.
  const isSmall = () =>
    !compareOutputs(launch, ["bfloat16"]).some((other) => other.name === output.name && disagrees(other));
  if (tf32 && vendorOf(launch) === "nvidia" && isSmall()) {
    return [
      'TF32 may be the cause: a float32 `tl.dot` keeps only 10 bits of each input unless it is given `input_precision="ieee"`, and the errors are of that size.',
    ];
  }
  return [
    atomics && "The kernel uses atomics, whose order differs on the device, so the result may depend on that order.",
    programCount(launch) > 1 &&
      "Programs may race: the interpreter runs them one after another, so one that reads or writes what another writes is right only there.",
    "Threads may race inside a program: a load of what the same program has stored needs `tl.debug_barrier()` between the two.",
    "A masked load without `other=` may be used: it gives 0 in the interpreter, and anything on the device.",
  ].filter((text) => typeof text === "string");
}

export function describeDisagreement(launch: Launch): Omit<FindingFields, "vendor"> | undefined {
  const [output, ...others] = compareOutputs(launch).filter(disagrees);
  if (!output?.figures) return undefined;
  const { mismatched, compared } = output.figures;
  const facts: Fact[] = figureLines(output, ["device", "interpreter"]).map((line) => ({ ...line, share: "data" }));
  if (output.pattern) facts.unshift({ label: "pattern", value: output.pattern.text, share: "data" });
  if (others.length > 0)
    facts.push({ label: "also wrong", value: others.map(({ name }) => name).join(", "), share: "symbols" });
  return {
    category: "accuracy",
    summary: `\`${launch.kernel}\` gives another \`${output.name}\` on the device than in the interpreter: ${mismatched} of ${plural(compared, "element")} differ`,
    signature: signatureOf("triton-accuracy", launch.kernel, output.name),
    facts,
    suspects: suspectsOf(launch, output),
    advice: [
      "In the scene, `faultscene compare triton/device.safetensors triton/interpreter.safetensors --html errors.html` draws where they differ.",
    ],
  };
}
