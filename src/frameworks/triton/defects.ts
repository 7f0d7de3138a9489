/** The findings of wrong masks that stay inside their tensors. */
import { elementCount, indexAtOffset } from "../../formats/tensor/tensor.js";
import type { Frame } from "../../model/common.js";
import { type FindingFields, signatureOf } from "../../model/finding.js";
import { plural } from "../../util/units.js";
import type { Defect, TritonLaunch } from "./launch.js";

type Fields = Omit<FindingFields, "vendor" | "category" | "signature">;
type DefectOf<Kind> = Extract<Defect, { kind: Kind }>;

const bufferOf = (launch: TritonLaunch, name: string) => launch.arguments.find((one) => one.name === name)?.buffer;

function unwritten(launch: TritonLaunch, { argument, count, region, usedBy }: DefectOf<"unwritten">): Fields {
  const total = elementCount(bufferOf(launch, argument)?.shape ?? []);
  const ranges = region.from.map((from, axis) => (from === region.to[axis] ? from : `${from}..${region.to[axis]}`));
  const then = usedBy ? `the program used it in \`${usedBy}\`` : "nothing else wrote there before it was freed";
  return {
    summary: `\`${launch.kernel}\` left ${count} of the ${plural(total, "element")} of \`${argument}\` unwritten`,
    facts: [
      { label: "all within", value: `[${ranges.join(", ")}]`, share: "symbols" },
      { label: "tensor", value: `it came from torch.empty, and ${then}`, share: "symbols" },
    ],
    advice: ["Check the mask of the store, and that the grid is rounded up. Unwritten elements hold anything."],
  };
}

function writeRace(launch: TritonLaunch, defect: DefectOf<"write-race">): Fields {
  const { argument, element, count, other, program, stack } = defect;
  const index = indexAtOffset(bufferOf(launch, argument) ?? {}, element);
  const place = index ? `\`${argument}[${index.join(", ")}]\`` : `an element of the storage of \`${argument}\``;
  const more = count > 1 ? `, and to ${count - 1} more` : "";
  return {
    summary: `two programs of \`${launch.kernel}\` wrote different values to ${place}${more}`,
    block: program,
    stack,
    facts: [{ label: "written before by", value: `program (${other.join(", ")})`, share: "minimal" }],
    advice: [
      "On a device, programs run in any order, and either value may stay.",
      "Check the mask and the offsets of this store. If both must count, use an atomic.",
    ],
  };
}

const lineOf = ([frame]: Frame[]) => (frame ? `line ${frame.line}: ${frame.source}` : "not known");

function undefinedLanes({ kernel }: TritonLaunch, { load, program, stack }: DefectOf<"undefined-lanes">): Fields {
  const summary = load.unwritten
    ? `\`${kernel}\` stored a result made from ${plural(load.lanes, "element")} of \`${load.unwritten}\` that nothing had written`
    : `\`${kernel}\` stored a result made from undefined lanes: a load masks off ${load.lanes}, and has no \`other\``;
  const advice = load.unwritten
    ? "The tensor came from torch.empty. Check the mask and grid of the kernel that should fill it, or make it with torch.zeros."
    : "Give the load the `other=` that leaves the result alone: 0 for a sum, -inf for a maximum. Without it Triton promises no value, though the interpreter gives 0.";
  return {
    summary,
    block: program,
    stack: load.stack,
    facts: [{ label: "stored at", value: lineOf(stack), share: "code" }],
    advice: [advice],
  };
}

export function describeDefect(launch: TritonLaunch, defect: Defect): Omit<FindingFields, "vendor"> {
  const fields =
    defect.kind === "unwritten"
      ? unwritten(launch, defect)
      : defect.kind === "write-race"
        ? writeRace(launch, defect)
        : undefinedLanes(launch, defect);
  const signature = signatureOf(`triton-${defect.kind}`, launch.kernel, fields.stack?.[0]?.line);
  return { ...fields, category: "accuracy", signature };
}
