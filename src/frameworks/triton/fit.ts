/** Whether a launch that ran in the interpreter would pass on a target. */
import { type FindingFields, signatureOf } from "../../model/finding.js";
import { formatBytes } from "../../util/units.js";
import type { Fit, Need, Tile, TritonLaunch } from "./launch.js";
import { findTarget } from "./targets.js";

const amount = ({ resource }: Need, count: number) => (resource === "shared memory" ? formatBytes(count) : count);
const describeTile = ({ dtype, shape }: Tile) => `${dtype}[${shape.join(", ")}]`;

function placeOf({ stack: [frame] }: Tile): string {
  return frame ? ` at ${frame.file?.split("/").at(-1)}:${frame.line}` : "";
}

function bufferUse({ target, unifiedBuffer }: Fit) {
  const { unifiedBufferBytes: available, multibuffer } = findTarget(target) ?? {};
  if (!unifiedBuffer || !available) return undefined;
  const { bytes, usesCube, largest } = unifiedBuffer;
  // Beside a cube unit stand two vector units, between which the compiler may halve a tile.
  const least = usesCube ? bytes / 2 : bytes;
  const most = (unifiedBuffer.multibuffer ?? multibuffer) ? 2 * least : bytes;
  return { bytes, least, most, available, largest };
}

type Refusal = Omit<FindingFields, "vendor" | "signature">;

function gridAdvice(target: string): string {
  const otherWay = findTarget(target)?.vendor === "ascend" ? ", or set TRITON_ALL_BLOCKS_PARALLEL=1" : "";
  return `Give each program more of the work, in a larger block or in a loop${otherWay}.`;
}

function shortage(kernel: string, { target, tuned }: Fit, need: Need): Refusal {
  const has = `${target} allows ${amount(need, need.available)}`;
  const isGrid = need.resource.startsWith("programs");
  const unit = need.resource === "tensor memory" ? "columns of " : need.resource === "shared memory" ? "of " : "";
  const others = tuned && !isGrid ? "; no other configuration of the autotuner fits either" : "";
  const fewer = need.resource === "threads" ? "Lower `num_warps`." : "Lower the block sizes, or `num_stages`.";
  return {
    category: "launch-config",
    summary: `\`${kernel}\` needs ${amount(need, need.needed)} ${unit}${need.resource}, and ${has}${others}`,
    advice: [isGrid ? gridAdvice(target) : fewer],
  };
}

function overflow(kernel: string, fit: Fit): Refusal | undefined {
  const use = bufferUse(fit);
  if (!use?.largest || use.least <= use.available) return undefined;
  const has = `the unified buffer (UB) of ${fit.target} has ${formatBytes(use.available)}`;
  return {
    category: "launch-config",
    summary: `\`${kernel}\` is too large for Ascend, by an estimate: its tiles take ${formatBytes(use.bytes)} at once, and ${has}`,
    stack: use.largest.stack,
    facts: [{ label: "largest tile", value: describeTile(use.largest), share: "symbols" }],
    advice: [
      "Split the block into smaller ones in a loop.",
      "Only Ascend's compiler knows the exact need, which it gives in its `ub overflow` error.",
    ],
  };
}

function refusalOf(kernel: string, fit: Fit): Refusal | undefined {
  const { target, error = "", isRefusal, crashed, needs } = fit;
  const need = needs.find(({ needed, available }) => needed > available);
  if (need) return shortage(kernel, fit, need);
  if (crashed) {
    return { category: "compiler-crash", summary: `Triton's compiler crashes on \`${kernel}\` for ${target}` };
  }
  if (!isRefusal) return overflow(kernel, fit);
  return {
    category: "compile-error",
    summary: `\`${kernel}\` does not compile for ${target}`,
    facts: [{ label: "Triton says", value: error.replace(/\s+/g, " "), share: "code" }],
  };
}

/** Ascend's autotuner passes over a configuration that overflows, and only one of them was looked at. */
const mayBePassedOver = (fit: Fit) => fit.tuned && fit.unifiedBuffer !== undefined;

export function describeMisfit({ kernel, fit }: TritonLaunch): FindingFields | undefined {
  const refusal = fit && fit.asked !== "no" && !mayBePassedOver(fit) ? refusalOf(kernel, fit) : undefined;
  if (!fit || !refusal) return undefined;
  const signature = signatureOf("triton-fit", kernel, fit.target, refusal.category);
  const caveat = `The program was told that it runs on ${fit.imitated}. If it picks settings by device, name ${fit.target} first.`;
  const advice = [...(refusal.advice ?? []), ...(fit.imitated ? [caveat] : [])];
  return { ...refusal, advice, vendor: findTarget(fit.target)?.vendor ?? "none", signature };
}

function bufferRemarks(kernel: string, fit: Fit): (string | false | undefined)[] {
  const [use, padded] = [bufferUse(fit), fit.unifiedBuffer?.padded];
  if (!use || fit.asked === "no") return [];
  const sizes = `${formatBytes(use.bytes)} at once, or ${formatBytes(use.most)} with multi-buffering`;
  return [
    use.most > use.available &&
      `\`${kernel}\` may not fit ${fit.target}: by an estimate its tiles take ${use.most > use.bytes ? sizes : formatBytes(use.bytes)}, and the unified buffer (UB) has ${formatBytes(use.available)}.`,
    fit.asked === "named" &&
      padded &&
      `\`${kernel}\` loads ${describeTile(padded)}${placeOf(padded)}, whose rows of ${padded.rowBytes} bytes Ascend pads to a multiple of 32, which is slower.`,
  ];
}

/** For a launch with no finding: the lines to show, and its figure if it fits. */
export function fitOutcome(kernel: string, fit: Fit): { remarks: string[]; bytes?: number } {
  const { target, asked, error, configuration, needs } = fit;
  const refusal = refusalOf(kernel, fit);
  if (refusal) {
    // Whoever did not ask hears only of a tile that is too large all by itself.
    const use = bufferUse(fit);
    if (asked === "no" && (fit.tuned || !use?.largest || use.largest.bytes <= use.available)) return { remarks: [] };
    const rest = asked === "no" ? "`--target ascend910b` checks more" : "The autotuner's other configurations may fit";
    return { remarks: [`${(asked === "no" ? (overflow(kernel, fit) ?? refusal) : refusal).summary}. ${rest}.`] };
  }
  if (asked === "no") return { remarks: [] };
  if (error) return { remarks: asked === "named" ? [`\`${kernel}\` was not checked for ${target}: ${error}.`] : [] };
  const use = bufferUse(fit);
  const remarks = [
    ...bufferRemarks(kernel, fit),
    configuration !== undefined &&
      `Not every configuration of \`${kernel}\` fits ${target}. The autotuner would find one that does: ${configuration}.`,
  ].filter((text) => typeof text === "string");
  const shared = needs.find(({ resource }) => resource === "shared memory")?.needed;
  return { remarks, bytes: use ? (use.most <= use.available ? use.bytes : undefined) : shared };
}

export function describeFitting(name: string, kernels: string, mostBytes: number): string {
  const { sharedBytes, unifiedBufferBytes = 0 } = findTarget(name) ?? {};
  const use = `${formatBytes(mostBytes)} of ${formatBytes(sharedBytes ?? unifiedBufferBytes)}`;
  return sharedBytes
    ? `compiled for ${name}, and within its limits (at most ${use} of shared memory): ${kernels}`
    : `within the limits of ${name} (by an estimate, ${use} of unified buffer): ${kernels}`;
}
